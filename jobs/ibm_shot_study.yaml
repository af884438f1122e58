# Mitigated against unmitigated on IBM hardware, within the Open plan's ten minutes.
# Price it first: qcore plan jobs/ibm_shot_study.yaml
task: kernel
data:
  generator: {name: clinical_cohort, rows: 8}
  public: true
circuit: {ansatz: {layers: 2}}
backend: {name: ibm, max_seconds: 330}
sweep:
  shots: [500, 2000]
  mitigation: [none, [readout, zne], cdr]
  seed: [1, 2]
