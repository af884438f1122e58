# Table 8 and Figure 6: preprocessing, in the paper's own pipeline.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true, features: 15}
circuit: {encoder: {published: true}, ansatz: {reupload: false}}
cluster: {k: 5, tune: none}
evaluate: {assign: held_out, membership: true}
privacy: {mechanism: published}
sweep:
  preprocess: [{scaling: standard}, {scaling: minmax, reduction: autoencoder}]
  preprocess.quantize: [null, 3]
  privacy.sigmas: [{records: 0, kernel: 0, eigenvectors: 0, centres: 0}, paper]
  seed: [42, 123, 456]
