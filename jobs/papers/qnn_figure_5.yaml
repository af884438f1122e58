# Figure 5: do global and instance losses change together? The states are random density matrices.
task: classify
data: {generator: {name: toy_mixed, spread: 1, shift: 0, rows: 200}, public: true, holdout: 0}
circuit: {ansatz: {layers: 4}}
evaluate: {agreement: true}
sweep:
  classify: [{activation: sigmoid}, {loss: l2}]
  release.batches: [50, 10, 2]
  seed: [42, 123, 456]
