task: kernel
data: {generator: {name: clinical_cohort, rows: 6}, public: true}
circuit: {qubits: 4, encoder: products, ansatz: {layers: 2}}
backend: {name: foggy, fog: 0.02}
shots: 20000
sweep:
  circuit.encoder.scale: [0.4, 0.8]
  mitigation: [none, zne]
