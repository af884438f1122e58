# Clusters a synthetic clinical cohort: 10,000 patients, 50 measurements, some missing.
task: cluster
data:
  generator: clinical_cohort
  public: true      # made-up data: the noise is seeded, and the ledger is not touched
privacy: {epsilon: 1.0, delta: 1.0e-5}
cluster: {k: 4}
seed: 42
sweep:
  cluster.tune: [unsupervised, labels]
