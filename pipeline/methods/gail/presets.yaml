# ../common/presets.yaml explains the sections.
tasks:
  CartPole:
    all: {steps: 60000}
  HalfCheetah:
    all: {steps: 400000, envs: 16}
