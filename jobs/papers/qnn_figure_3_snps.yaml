# Figure 3, c and f: the number of SNPs. Generated genotypes stand in for the paper's.
task: classify
data: {generator: case_control_snps, public: true, holdout: 0.3}
release: {batches: 10}
circuit: {encoder: {constant: 0, shift: 1}, ansatz: {layers: 4}}
classify: {activation: sigmoid}
sweep:
  data.generator.snps: [16, 32, 64, 128, 256, 512]
  classify.level: [global, instance]
  seed: [42, 123, 456]
