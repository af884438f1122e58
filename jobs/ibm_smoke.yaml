# The cheapest way to try your account: one job of a few seconds on the least busy device.
# The kernel has three measured entries, and its rmse should be below about 0.1.
task: kernel
data:
  generator: {name: clinical_cohort, rows: 3}
  public: true
circuit: {qubits: 2, ansatz: {layers: 2}}
backend: {name: ibm, max_seconds: 20}
shots: 500
