# ../common/presets.yaml explains the sections.
learners:
  sac:
    steps: 50000
    envs: 1
    rollout_steps: 1
    normalise_observations: false
    normalise_rewards: false
    policy: {hidden: [256, 256]}
tasks:
  CartPole:
    all: {grades: {steps: 20000}}
  Pendulum:
    all: {grades: {steps: 20000}}
    sac: {steps: 10000, sac: {warmup_steps: 1000, learning_rate: 1e-3, critic_learning_rate: 1e-3}}
traits:
  pictures: {grades: {steps: 0}}
