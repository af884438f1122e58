# Table 7 and Figure 5: depth. One layer has no weight that matters,
# so it is in eqc_table_7_one_layer.yaml.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  circuit.ansatz.layers: [2, 3, 4, 5, 6]
  seed: [42, 123, 456]
