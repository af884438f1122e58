# Figure 2: t-SNE of the scored rows, by their kernel values or, for k-means, their features.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, picture: tsne}
seed: 42
sweep:
  cluster.baseline: [none, vqc, kmeans]
