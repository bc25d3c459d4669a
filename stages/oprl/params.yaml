# OPRL; docs/explanation/oprl.md. params.yaml gives the task and the data, as for the main pipeline.
# `auto` takes the default in brackets. docs/reference/parameters.md has more keys.

learners: []                # [npg] runs it
teacher: human              # or, from logged rewards: oracle, noisy, mistake, skip, equal or myopic

queries:
  scheme: disagreement      # uniform, entropy, coverage, disagreement_coverage or entropy_coverage
  budget: 200               # exactly so many are asked
  per_round: 40
  held_out: 0.2             # share of the budget that tests the reward
  segment_length: 25        # steps in a clip

page:
  port: 0                   # 0 takes a free one
  signals: null             # columns to plot, such as [[target, angle], torque]; null is all

pessimism:
  dynamics_penalty: 0.5     # where the members of the dynamics ensemble disagree
  reward_penalty: 1.0       # where those of the reward model do
  distance_penalty: 1.0     # outside the logs' states

ensemble:
  hidden: auto              # layer widths [[160, 160, 160, 160]]; unless the logs show a gait, [64, 64, 64]
  steps: auto               # [2400]; unless they do, 1200

optimize:
  iterations: auto          # [100]

evaluation:
  episodes: 50
