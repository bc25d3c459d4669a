# One section per task. pipeline/methods/teachers/config.py has every key and its default.
hopper:
  seed: 0
  train:
    learner: ppo
    iterations: 300
    rollout_steps: 128
    snapshot_every: 3
    ppo: &gait
      discount: 0.995
      learning_rate: 1e-3
      batch_size: 256
      critic: {steps: 200, batch_size: 256}
  ship: {}
walker2d:
  seed: 0
  train: {learner: ppo, iterations: 400, snapshot_every: 3, ppo: *gait}
  ship: {}
halfcheetah:
  seed: 0
  train: {iterations: 300}
  ship: {}
ant:
  seed: 0
  train: {learner: ppo, iterations: 450, log_std: -1.0, ppo: {batch_size: 256}}
  ship: {}
humanoid:
  seed: 0
  train:
    learner: ppo
    iterations: 1300
    rollout_steps: 128
    hidden: [128, 128]
    log_std: -1.0
    snapshot_every: 10
    ppo:
      discount: 0.98
      trace_decay: 0.9
      epochs: 6
      batch_size: 256
      min_log_std: -1.6
      critic: {hidden: [256, 256], steps: 80, batch_size: 256}
  ship: {}
pendulum:
  seed: 0
  train: {iterations: 150, snapshot_every: 1, npg: {discount: 0.98}}
  ship: {}
