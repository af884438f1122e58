# Tables 9 to 11 and Figure 9: attacks. NSL-KDD has no demographic columns, so the attributes
# are these three sets.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
audit:
  canary_trials: 0
  attributes:
    connection: [protocol_type, flag]
    behavioural: [count, same_srv_rate]
    sensitive: [src_bytes, logged_in]
sweep:
  cluster.baseline: [none, vqc, private_lloyd, private_spectral]
  seed: [42, 123, 456]
