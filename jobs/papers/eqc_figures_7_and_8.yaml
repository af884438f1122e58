# Figures 7 and 8 on the other two data sets.
# Generated logs stand in for CERT, and a generated cohort for the synthetic MIMIC-III.
task: cluster
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
audit: {canary_trials: 0}
sweep:
  data:
    - {generator: {name: cert_logs, users: 3000, days: 10}, public: true}
    - {generator: clinical_cohort, public: true}
  cluster.baseline: [none, private_lloyd]
  seed: [42, 123, 456]
