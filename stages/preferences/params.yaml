# Learning from preferences; docs/explanation/preferences.md. params.yaml gives `task`, `seed`, `device`, `threads`
# and `system`. The keys of stages/online/params.yaml that concern PPO can be added here.
# `auto` takes the preset's value, else the default in brackets.

learners: []                # [ppo] runs it
teacher: oracle             # noisy, mistake, skip, equal or myopic; or human, to label clips yourself
steps: auto                 # in the simulator, pre-training included [500000]

pretraining:
  steps: auto               # that seek new states, before the first query [32000; 4096 on Meta-World]

queries:
  scheme: disagreement      # uniform, entropy, coverage, disagreement_coverage or entropy_coverage
  budget: 1400              # exactly so many are asked
  per_round: 100
  every: null               # steps between rounds; null spreads them over the run
  segment_length: 50

reward_model:
  members: auto             # [3]
  hidden: auto              # layer widths [[64, 64]]
  label_smoothing: 0.0

page:                       # for a person who labels
  port: 0                   # 0 takes a free one
  signals: null             # columns to plot instead of a video, such as [observation 0, action 0]

policy:
  gsde_steps: auto          # state-dependent exploration, redrawn this often [4 for continuous actions]

ppo:
  learning_rate: auto       # [0.0005]
  clip: auto                # at the start [0.4]
  clip_last: auto           # at the end [0.0]

evaluation:
  episodes: 50
