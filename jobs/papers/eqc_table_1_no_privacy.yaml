# Table 1's classical methods on the records themselves, with no noise.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
cluster: {k: 5}
evaluate: {assign: held_out, membership: true}
sweep:
  cluster.baseline: [kmeans, spectral, dbscan, agglomerative]
  seed: [42, 123, 456]
