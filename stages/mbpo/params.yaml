# MBPO; docs/explanation/model-based.md. params.yaml gives `task`, `seed`, `device`, `threads` and `system`.
# `auto` takes the preset's value, else the default in brackets. Keys of stages/online/params.yaml
# that concern SAC can be added here; pipeline/dynamics/config.py has the rest.

learners: []                # [sac] runs it
steps: auto                 # in the simulator [20000]

sac:
  updates_per_step: auto    # [5.0]
  warmup_steps: auto        # of uniform actions, before the first model [2000]

model:
  members: 7
  elites: 5
  hidden: auto              # layer widths [[128, 128, 128]]
  steps: auto               # minibatches in each refit, at most [200]

branches:
  every: auto               # real steps between refits [250]
  count: auto               # [10000]
  length: auto              # at first [1]
  last_length: auto         # it moves linearly to this... [null]
  ramp: auto                # ...between these shares of the run [[0.1, 0.9]]
  real_share: 0.05          # of each minibatch

evaluation:
  episodes: 50
