# ../common/presets.yaml explains the sections.
all:
  steps: 20000
  envs: 1
  rollout_steps: 1
  normalise_observations: false
  normalise_rewards: false
  policy: {hidden: [128, 128]}
  sac: {warmup_steps: 2000, updates_per_step: 5.0, critic_hidden: [128, 128], learning_rate: 1e-3, critic_learning_rate: 1e-3}
tasks:
  Pendulum:
    all:
      steps: 2400
      sac: {warmup_steps: 400, updates_per_step: 10.0, target_rate: 0.02}
      model: {hidden: [64, 64]}
      branches: {every: 200, length: 4, count: 4000}
  Hopper:
    all: {sac: {target_entropy: -1.0}, branches: {last_length: 10}}
  HalfCheetah:
    all: {sac: {target_entropy: -3.0}, branches: {every: 500}}
