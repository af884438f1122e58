# One site's part: its records become one file that is safe to send. Another site is another seed:
#   qcore run jobs/site_release.yaml --out north
#   qcore run jobs/site_release.yaml --out south --set data.generator.seed=2 --set seed=2
#   qcore run jobs/classify.yaml --set 'data={releases: [../north, ../south]}' --set privacy=null
task: release
data:
  generator: {name: case_control_snps, people: 4000, snps: 64, seed: 1}
  public: true
privacy: {epsilon: 1.0, delta: 1.0e-5}
