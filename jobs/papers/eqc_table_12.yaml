# Table 12: four kinds of noise on the scored rows.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, noise: paper}
sweep:
  cluster.baseline: [none, vqc, kmeans]
  seed: [42, 123, 456]
