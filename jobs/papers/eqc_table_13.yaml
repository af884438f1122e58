# Table 13: the paper's device noise. exact_accuracy is its noiseless row.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
backend: {name: aer, noise: cairo_2023}
evaluate: {assign: held_out, membership: true}
sweep:
  seed: [42, 123, 456, 789, 1011]
  cluster.baseline: [none, vqc]
  shots: [1000, 5000, 10000, 50000, 100000]
  mitigation: [none, cdr]
