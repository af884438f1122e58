# NSL-KDD over the clustering paper's ten seeds, with and without labels, at two budgets.
# nsl_kdd.yaml says where to get the data. If that job has been run, the ledger knows the file as
# private, and this one needs --confirm-data.
task: cluster
data:
  path: KDDTrain+.txt
  format: nsl_kdd
  public: true      # the same mechanism with seeded noise, so that the study repeats
  holdout: 0.2
privacy: {epsilon: 1.0, delta: 1.0e-5}
cluster: {k: 5}
sweep:
  privacy.epsilon: [1.0, 0.1]
  cluster.tune: [labels, unsupervised]
  seed: [42, 123, 456, 789, 1011, 1213, 1415, 1617, 1819, 2021]
