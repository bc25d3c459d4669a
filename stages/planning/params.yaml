# Planning in one run without resets; docs/explanation/planning.md. params.yaml gives `seed` and `threads`.
# `auto` takes the scene's preset, else the default in brackets. pipeline/planning/config.py and
# pipeline/methods/planning/config.py have more keys.

learners: []                # a list: any of mppi, polo, aop, vpg and ppo
scene: hopper               # maze, changing_maze, or your own module:name
steps: auto                 # of the run [2000]
goals: auto                 # each for an equal part of it [[1.5, 2.5, 1.0, 3.0]]

mppi:
  horizon: auto             # [48]
  samples: auto             # [24]
  iterations: auto          # [3]
  noise: auto               # [0.4]

values:                     # of polo and aop
  kappa: auto               # optimism [0.01]

adaptive:                   # of aop
  std_limit: auto           # [8.0]
  error_limit: auto         # [25.0]

rehearsal:                  # of vpg and ppo, at each step
  rollouts: auto            # [16]
  steps: auto               # [32]
