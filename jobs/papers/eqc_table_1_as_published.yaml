# Table 1's own pipeline: at the paper's sigmas, and with its noise raised to a true epsilon of 1.
# As published, the weights cancel and cannot be tuned. eqc_published_tuning.yaml re-uploads.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true, features: 15}
preprocess: {scaling: minmax, reduction: autoencoder, quantize: 3}
circuit: {encoder: {published: true}, ansatz: {reupload: false}, weights: uniform}
cluster: {k: 5, tune: none}
evaluate: {assign: held_out, membership: true}
sweep:
  privacy: [{mechanism: published, sigmas: paper}, {mechanism: published, epsilon: 1}]
  seed: [42, 123, 456, 789, 1011]
