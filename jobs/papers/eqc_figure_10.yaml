# Figure 10: accuracy against Gaussian noise on the scored rows.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, noise: {gaussian: [0.1, 0.2, 0.3, 0.5]}}
sweep:
  cluster.baseline: [none, kmeans]
  seed: [42, 123, 456]
