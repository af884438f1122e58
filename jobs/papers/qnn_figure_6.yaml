# Figure 6: the toy states on the Bloch disc, whose height is the mean of Z.
task: classify
data: {public: true}
evaluate: {picture: bloch}
sweep:
  data.generator:
    - {name: toy_pure, shift: 1.5}
    - {name: toy_pure, shift: 4}
    - {name: toy_mixed, shift: 0.25}
    - {name: toy_mixed, shift: 0.3}
