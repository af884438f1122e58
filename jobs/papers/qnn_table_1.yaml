# Table 1: the pure toy set, trained on global states and on single records.
task: classify
data: {generator: toy_pure, public: true, holdout: 0.3}
circuit: {ansatz: {layers: 4}}
sweep:
  data.generator.shift: [1.5, 2, 2.5, 3, 3.5, 4]
  classify.level: [global, instance]
  seed: [42, 123, 456]
