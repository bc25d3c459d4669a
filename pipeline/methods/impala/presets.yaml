# ../common/presets.yaml explains the sections.
all: {rollout_steps: 16}
actions:
  continuous: {reward_clip: none, vtrace: {entropy_weight: 0.0}}
tasks:
  CartPole:
    all: {steps: 200000, normalise_observations: false}
  Pendulum:
    all: {vtrace: {discount: 0.95}}
  MiniGrid:
    all: {steps: 400000, vtrace: {learning_rate: 1e-3, entropy_weight: 0.005}}
traits:
  pictures: {normalise_rewards: false, policy: {memory: 128}}
