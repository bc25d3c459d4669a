# Every pipeline at its smallest: changes to params.yaml, and to each stages/<method>/params.yaml.
main:
  task: pendulum
  threads: 1
  device: cpu
  goal: {from_expert: false}  # So that they imitate as for a gait. tests/offline has the aims.
  collect: {offline_steps: 2000, expert_episodes: 2}
  ensemble: {hidden: [16], steps: 30}
  warmstart: {steps: 20}
  optimize:
    iterations: 4
    checkpoint_every: 2
    imagination: {episodes: 8, steps: 10, horizon: 40}
    npg: {critic: {steps: 4, mixed_precision: false}}
  monitor: {episodes: 2}
  evaluate: {episodes: 2}
  baselines: {bc_expert: {steps: 20}, bc_offline: {steps: 20}, bc_both: {steps: 20}}
online:
  <<: &rollouts
    steps: 800
    envs: 2
    rollout_steps: 100
    policy: {hidden: [8]}
    evaluation: &few {episodes: 1, snapshots: 1, snapshot_episodes: 1}
    ppo: {epochs: 1}
  sac: &sac {critic_hidden: [8], batch_size: 16, warmup_steps: 100, updates_per_step: 0.02}
  grades: {steps: 200}
gail:
  <<: *rollouts
  cloning: {steps: 2, hidden: [8]}
  discriminator: {warmup_updates: 0}
  demonstrations: {teacher_episodes: 1}
observation:
  iterations: 2
  random_episodes: 2
  episodes: 1
  inverse: &net {first_steps: 2, steps: 2, features: 8, hidden: [8]}
  policy: *net
  success: {trial_episodes: 1}
  demonstrations: {teacher_episodes: 1}
  evaluation: {episodes: 1}
preferences:
  <<: *rollouts
  teacher: oracle
  pretraining: {steps: 200, epochs: 1}
  queries: {budget: 4}
  reward_model: {hidden: [8]}
mbpo:
  <<: &model {model: {hidden: [8], steps: 4}, branches: {count: 20}}
  steps: 200
  policy: {hidden: [8]}
  sac: *sac
  evaluation: *few
mopo:
  <<: *model
  updates: 4
  hidden: [8]
  sac: {critic_hidden: [8], batch_size: 16}
  evaluation: {episodes: 1}
seabo: {iql: {updates: 4, hidden: [8]}, evaluation: {episodes: 1}}
oprl:
  teacher: oracle
  queries: {budget: 4}
  reward_model: {hidden: [8]}
  ensemble: {hidden: [8], steps: 4}
  warmstart: {steps: 2}
  optimize: {iterations: 1, imagination: {episodes: 8, steps: 4}, npg: {critic: {steps: 1}}}
  evaluation: {episodes: 1}
planning:
  steps: 8
  mppi: {horizon: 3, samples: 2}
  prior: {hidden: [8]}
  rehearsal: {rollouts: 2, steps: 4, hidden: [8]}
impala: {steps: 200, envs: 4, rollout_steps: 8, policy: {hidden: [8]}, evaluation: *few}
