# Figure 3, a, b, d and e: batches. Generated genotypes stand in for the paper's hapgen2 ones.
task: classify
data: {generator: case_control_snps, public: true, holdout: 0.3}
circuit: {ansatz: {layers: 4}}
classify: {activation: sigmoid}
sweep:
  data.generator.snps: [128, 256]
  release.batching: [random, smart]
  release.batches: [1, 5, 10, 25]
  seed: [42, 123, 456]
