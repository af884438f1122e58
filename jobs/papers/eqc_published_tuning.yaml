# The paper's pipeline with re-uploading, so that its objective and SPSA settings can act.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true, features: 15}
preprocess: {scaling: minmax, reduction: autoencoder, quantize: 3}
privacy: {mechanism: published, sigmas: paper}
circuit: {encoder: {published: true}, weights: uniform}
cluster: {k: 5, optimizer: paper}
evaluate: {assign: held_out, membership: true}
sweep:
  cluster.tune: [none, paper]
  seed: [42, 123, 456, 789, 1011]
