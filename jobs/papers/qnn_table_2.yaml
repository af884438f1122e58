# Table 2: the mixed toy set.
task: classify
data: {generator: toy_mixed, public: true, holdout: 0.3}
circuit: {ansatz: {layers: 4}}
sweep:
  data.generator.shift: [0.25, 0.26, 0.27, 0.28, 0.29, 0.3]
  classify.level: [global, instance]
  seed: [42, 123, 456]
