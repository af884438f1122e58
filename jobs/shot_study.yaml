# Which mitigation is worth its shots? A 24-point kernel of the synthetic cohort, on a noisy device.
task: kernel
data:
  generator: {name: clinical_cohort, rows: 24, missing: 0}
  public: true
circuit: {ansatz: {layers: 2}}
backend: {name: aer, noise: cairo_2023}
sweep:
  shots: [1000, 10000, 100000]
  mitigation: [none, readout, [readout, zne], self_overlap, cdr]
  seed: [1, 2, 3]
