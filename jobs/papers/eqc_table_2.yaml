# Table 2: quality against the budget.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  privacy.epsilon: [0.1, 0.5, 1, 5]
  cluster.baseline: [none, private_lloyd, private_spectral]
  seed: [42, 123, 456, 789, 1011]
