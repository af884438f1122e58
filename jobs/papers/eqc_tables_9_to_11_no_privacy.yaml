# The same attacks on methods with no noise. Spectral clustering keeps its rows, and so leaks.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
cluster: {k: 5}
audit: {canary_trials: 0}
sweep:
  cluster.baseline: [kmeans, spectral]
  seed: [42, 123, 456]
