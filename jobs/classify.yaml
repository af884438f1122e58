# A classifier on made-up genotypes, trained on one noisy global state for each class.
task: classify
data:
  generator: {name: case_control_snps, people: 4000, snps: 64}
  public: true
privacy: {epsilon: 1.0, delta: 1.0e-5}
