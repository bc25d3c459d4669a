# IMPALA; docs/explanation/impala.md. params.yaml gives `task`, `seed`, `device`, `threads` and `system`.
# `auto` takes the preset's value, else the default in brackets. docs/reference/parameters.md has every key.

learners: []                # [vtrace] runs it
levels: []                  # several tasks at once, instead of `task`
address: null               # a Ray head's HOST:PORT; null starts a Ray on this machine
steps: auto                 # of all actors together [500000]

actors: auto                # [one for each level, and at least 2]
envs: auto                  # side by side in each [8]
rollout_steps: auto         # in an unroll [16]
queue: 2                    # unrolls that an actor may be ahead of the learner
in_order: true              # false takes whichever is ready, so that no two runs are alike
lag: 0                      # updates by which the actors' weights are held back
reward_clip: auto           # unit, soft or none [unit; none for continuous actions]

policy:
  encoder: auto             # mlp; or for pictures conv or residual
  memory: auto              # the width of a GRU [128 for pictures, else 0]

vtrace:
  learning_rate: auto       # [0.002]
  entropy_weight: auto      # [0.01]
  correct: true             # false treats stale steps as the policy's own

evaluation:
  episodes: 50              # on each level

delivery:
  sample: null              # draw discrete actions: true, false, or null for whichever does better
