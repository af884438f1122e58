# Table 4: leaving out each symmetry, on three data sets.
# Generated logs stand in for CERT, and a generated cohort for the synthetic MIMIC-III.
task: cluster
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  data:
    - {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
    - {generator: cert_logs, public: true}
    - {generator: clinical_cohort, public: true}
  circuit.sharing: [p4m, reflection, rotation, none]
  seed: [42, 123, 456]
