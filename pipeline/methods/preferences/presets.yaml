# ../common/presets.yaml explains the sections.
all: {ppo: {clip: 0.4, clip_last: 0.0, trace_decay: 0.92}}
actions:
  continuous: {policy: {gsde_steps: 4}}
tasks:
  dm_control/walker:
    all:
      steps: 800000
      envs: 16
      policy: {hidden: [128, 128]}
      ppo: {discount: 0.97, batch_size: 256, critic: {hidden: [128, 128]}}
      reward_model: {hidden: [128, 128], steps: 150}
  # The newest states lie far from the object, where all clips tie. So this is one update only.
  Meta-World:
    all: {pretraining: {steps: 4096}}
