# Table 6: entanglement and encoding. eqc_table_7.yaml has its depths.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  circuit:
    - {encoder: hybrid}
    - {encoder: angle}
    - {encoder: amplitude}
    - {ansatz: {entanglement: linear}}
    - {ansatz: {entanglement: all_to_all}}
  seed: [42, 123, 456]
