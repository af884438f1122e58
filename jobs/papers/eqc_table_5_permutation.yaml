# Table 5's sharing over the paper's four groups of features, which takes a qubit for each feature.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
circuit:
  qubits: 9
  ansatz: {entanglement: all_to_all}
  groups:
    size: [src_bytes, dst_bytes]
    duration: [duration, count]
    protocol: [protocol_type, flag]
    errors: [serror_rate, rerror_rate]
evaluate: {assign: held_out, membership: true}
sweep:
  circuit.sharing: [permutation, p4m]
  seed: [42, 123, 456]
