# Adversarial imitation; docs/explanation/gail.md. params.yaml gives `task`, `seed`, `device`, `threads`, `system`,
# `data.expert` and `evaluate.expert_return`. Every key of stages/online/params.yaml but `grades` and
# `sac` can be added here. `auto` takes the preset's value, else the default in brackets.

learners: []                # a list: any of vpg, a2c, ppo, npg and acktr
steps: auto                 # in the simulator [500000]
normalise_rewards: auto     # [true]

demonstrations:
  trajectories: null        # so many of the expert's episodes; null is all
  subsample: 1              # every so many steps of each
  teacher_episodes: 4       # that the shipped teacher plays, if data.expert is null

discriminator:
  reward: positive          # logit or negative; or constant, as a control
  gradient_penalty: auto    # [10.0]
  epochs: auto              # passes over each rollout [1.0]
  warmup_updates: auto      # the first rollouts... [10]
  warmup_epochs: auto       # ...get this many [10.0]

evaluation:
  episodes: 50
