# Clusters the synthetic cohort on IBM hardware, within the Open plan's ten minutes. Tuning is
# local, and the device measures one kernel of at most 16 coreset points.
task: cluster
data:
  generator: clinical_cohort
  public: true
privacy: {epsilon: 1.0, delta: 1.0e-5}
coreset: {max_points: 16}
cluster: {k: 4}
circuit: {ansatz: {layers: 2}}
backend: {name: ibm, max_seconds: 150}
shots: 2000
mitigation: cdr
