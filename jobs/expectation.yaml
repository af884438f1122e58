# Observables of your own circuit on a fake IBM device, with and without mitigation.
task: expectation
expectation:
  circuit: ising.qasm
  parameters: {field: 0.3}
  observables:
    first_spin: Z0
    energy: {Z0 Z1: 0.6, Z1 Z2: 0.6, Z2 Z3: 0.6, X0: 0.3, X1: 0.3, X2: 0.3, X3: 0.3}
backend: {name: aer, noise: fake_sherbrooke}
shots: 20000
sweep:
  mitigation: [none, readout, [readout, zne], cdr]
  seed: [1, 2, 3]
