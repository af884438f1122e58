# The clustering paper's Table 13: NSL-KDD under its device noise, with and without mitigation.
# exact_accuracy in the results is the table's noiseless row. nsl_kdd.yaml says where to get the
# data; if that job has been run, this one needs --confirm-data.
task: cluster
data:
  path: KDDTrain+.txt
  format: nsl_kdd
  public: true
  holdout: 0.2
privacy: {epsilon: 1.0, delta: 1.0e-5}
cluster: {k: 5, tune: labels}
backend: {name: aer, noise: cairo_2023}
sweep:
  seed: [42, 123, 456, 789, 1011]    # first, so that each seed's simulation serves all its cells
  shots: [1000, 5000, 10000, 50000, 100000]
  mitigation: [none, [readout, zne], cdr]
