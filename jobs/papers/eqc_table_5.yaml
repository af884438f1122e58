# Table 5: p4m against random sharing with as many weights, and against none.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
evaluate: {assign: held_out, membership: true}
sweep:
  circuit.sharing: [p4m, random, none]
  seed: [42, 123, 456, 789, 1011, 1213, 1415, 1617, 1819, 2021]
