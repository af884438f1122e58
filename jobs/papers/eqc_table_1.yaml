# Tables 1 and 3, Figures 1 and 3: the default pipeline and every baseline, all at epsilon 1.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  cluster.baseline:
    [none, vqc, quantum_kmeans, kmeans, spectral, dbscan, agglomerative, private_lloyd,
     private_splitting, private_spectral]
  seed: [42, 123, 456, 789, 1011, 1213, 1415, 1617, 1819, 2021]
