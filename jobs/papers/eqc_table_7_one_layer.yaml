# Table 7's first row. One layer's weights cancel, so nothing is tuned and no labels are used.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: none}
circuit: {ansatz: {layers: 1}}
evaluate: {assign: held_out, membership: true}
sweep:
  seed: [42, 123, 456]
