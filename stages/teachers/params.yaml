# One section per task. pipeline/methods/teacher_config.py has every key and its default.
walker2d:
  seed: 0
  train: {iterations: 400}
  ship: {}
halfcheetah:
  seed: 0
  train: {iterations: 300}
  ship: {}
hopper:
  seed: 0
  train: {iterations: 300}
  ship: {}
pendulum:
  seed: 0
  train: {iterations: 150, snapshot_every: 1, npg: {discount: 0.98}}
  ship: {}
