# Figure 4, and Table 7's attacks: each attack against each symmetry, and against depth.
task: cluster
data: {path: nsl_kdd/KDDTrain+.txt.gz, format: nsl_kdd, public: true}
privacy: {epsilon: 1.0}
cluster: {k: 5, tune: labels}
audit: {canary_trials: 0}
sweep:
  circuit:
    - {sharing: p4m}
    - {sharing: reflection}
    - {sharing: rotation}
    - {sharing: none}
    - {ansatz: {layers: 2}}
    - {ansatz: {layers: 6}}
  seed: [42, 123, 456]
