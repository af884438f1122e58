# Figure 4. HapMap 3, with African ancestry as the label, stands in for PsychENCODE, which is not
# public. The data is the International HapMap 3 Consortium's, and labels.csv has IID and african.
task: classify
data:
  path: hapmap3/hapmap3.bed
  labels: hapmap3/labels.csv
  label: african
  features: 256
  select: association
  holdout: 0.3
  public: true
circuit: {ansatz: {layers: 5}}
classify: {activation: sigmoid}
sweep:
  release.batching: [random, smart]
  release.batches: [1, 5, 10]
  seed: [42, 123, 456]
