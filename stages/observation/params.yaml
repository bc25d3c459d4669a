# Imitation from observation; docs/explanation/observation.md. params.yaml gives `task`, `seed`, `device`, `threads`,
# `system`, `data.expert` and `evaluate.expert_return`. `auto` takes the preset's value, else the default
# in brackets. pipeline/methods/observation/config.py has more keys.

learners: []                # a list: any of bco, abco and iupe
iterations: auto            # the first learns from random actions alone [8]
random_episodes: auto       # [100]
episodes: auto              # of the policy, in each later iteration [20]

success:
  rule: null                # lasts, arrives or resembles; null chooses by the lengths of episodes
  bar: 0.4                  # of the way from random actions to the expert

inverse:
  encoder: auto             # mlp; or for pictures conv, residual or timm [mlp]
  backbone: auto            # timm's name for it [resnet18.a1_in1k]
  pretrained: auto          # [true]
  attention: auto           # [true, except for bco]
  learning_rate: auto       # [0.002]
  decay: auto               # multiplies the rate after each iteration [0.9]
  steps: auto               # minibatches in each later iteration [300]

policy:                     # the same keys
  encoder: auto
  backbone: auto
  pretrained: auto
  attention: auto
  learning_rate: auto       # [0.003]
  decay: auto
  steps: auto

demonstrations:
  trajectories: null        # so many of the expert's episodes; null is all
  teacher_episodes: 10      # that the shipped teacher plays, if data.expert is null

evaluation:
  episodes: 50
