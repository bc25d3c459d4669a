# What docs/explanation/benchmarks/preferences.md reports. It is laid out like online.yaml.
problems:
  # `rivals` are PPO on the true reward, for as many steps. The first has the same settings.
  preferences_pendulum:
    title: Pendulum
    task: Pendulum-v1
    learner: ppo
    rivals: [pendulum_ppo_gsde, pendulum_ppo]
    preferences: {}
  pendulum_ppo_gsde:
    task: Pendulum-v1
    learner: ppo
    online: {policy: {gsde_steps: 4}, ppo: &falling {clip: 0.4, clip_last: 0.0, trace_decay: 0.92}}
  preferences_walker:
    title: dm_control walker-walk
    task: dm_control/walker-walk-v0
    learner: ppo
    seeds: [0]
    rivals: [walker_ppo_gsde]
    preferences: {evaluation: &few {episodes: 20, snapshots: 10, snapshot_episodes: 2}}
  walker_ppo_gsde:
    task: dm_control/walker-walk-v0
    learner: ppo
    seeds: [0]
    online:
      steps: 800000
      envs: 16
      policy: {gsde_steps: 4, hidden: [128, 128]}
      ppo: {<<: *falling, discount: 0.97, batch_size: 256, critic: {hidden: [128, 128]}}
      evaluation: *few
  # These three need UNDERSTUDY_LOCK=metaworld.
  preferences_metaworld: &drawer
    title: Preferences
    task: Meta-World/drawer-close-v3
    learner: ppo
    only_by_name: true
    preferences: &drawer_queries
      steps: 80000
      queries: {budget: 400, per_round: 50}
      evaluation: &final {episodes: 20, snapshots: 1, snapshot_episodes: 1}
  metaworld_long_pretraining:
    <<: *drawer
    title: Preferences, after 32,000 steps of pre-training
    preferences: {<<: *drawer_queries, pretraining: {steps: 32000}}
  metaworld_true_reward:
    title: The true reward
    task: Meta-World/drawer-close-v3
    learner: ppo
    only_by_name: true
    online: {steps: 80000, policy: {gsde_steps: 4}, ppo: *falling, evaluation: *final}
  oprl_halfcheetah: &logged
    title: HalfCheetah
    task: halfcheetah
    learner: npg
    oprl: {teacher: oracle, evaluation: {episodes: 20}}
  oprl_hopper: {<<: *logged, title: Hopper, task: hopper, seeds: [0]}
  oprl_spring:
    title: A mass on a spring
    regulator: spring
    learner: npg
    oprl: {teacher: oracle, ensemble: {hidden: [64, 64, 64], steps: 800}}
  # With a small budget, so that teachers and schemes can differ.
  teacher_oracle: &short
    task: Pendulum-v1
    learner: ppo
    preferences: &brief
      steps: 120000
      reward_model: {steps: 100}
      queries: &scarce {budget: 400, per_round: 50}
      evaluation: {snapshots: 1}
  teacher_noisy: {<<: *short, preferences: {<<: *brief, teacher: noisy}}
  teacher_mistake: {<<: *short, preferences: {<<: *brief, teacher: mistake}}
  teacher_skip: {<<: *short, preferences: {<<: *brief, teacher: skip}}
  teacher_equal: {<<: *short, preferences: {<<: *brief, teacher: equal}}
  teacher_myopic: {<<: *short, preferences: {<<: *brief, teacher: myopic}}
  scheme_uniform: {<<: *short, preferences: {<<: *brief, queries: {<<: *scarce, scheme: uniform}}}
  scheme_entropy: {<<: *short, preferences: {<<: *brief, queries: {<<: *scarce, scheme: entropy}}}
  scheme_coverage: {<<: *short, preferences: {<<: *brief, queries: {<<: *scarce, scheme: coverage}}}
  scheme_disagreement_coverage: {<<: *short, preferences: {<<: *brief, queries: {<<: *scarce, scheme: disagreement_coverage}}}
  scheme_entropy_coverage: {<<: *short, preferences: {<<: *brief, queries: {<<: *scarce, scheme: entropy_coverage}}}
  teacher_true_reward: {task: Pendulum-v1, learner: ppo, online: {steps: 120000, policy: {gsde_steps: 4}, ppo: *falling}}
