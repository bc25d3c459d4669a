# MOPO; docs/explanation/model-based.md. params.yaml gives the task and the data, as for the main pipeline.
# `auto` takes the default in brackets. pipeline/methods/mopo/config.py has more keys.

learners: []                # [sac] runs it
updates: auto               # [20000]

model:
  members: 7
  elites: 5
  hidden: auto              # layer widths [[160, 160, 160]]
  steps: auto               # minibatches, at most [3000]

branches:
  length: 5
  penalty: 1.5              # times the uncertainty, taken from each imagined reward
  uncertainty: std          # distance or variance
  real_share: 0.05          # of each minibatch

plans: false                # true also measures MPPI through the same model

evaluation:
  episodes: 50
