# What docs/explanation/benchmarks/methods.md reports on preferences. It is laid out like online.yaml.
problems:
  preferences_pendulum:
    task: Pendulum-v1
    learner: ppo
    preferences: {}
  pendulum_ppo_gsde:
    task: Pendulum-v1
    learner: ppo
    online: {policy: {gsde_steps: 4}, ppo: &falling {clip: 0.4, clip_last: 0.0, trace_decay: 0.92}}
  # These two need UNDERSTUDY_LOCK=metaworld.
  preferences_metaworld:
    task: Meta-World/drawer-close-v3
    learner: ppo
    only_by_name: true
    preferences:
      steps: 80000
      queries: {budget: 400, per_round: 50}
      evaluation: &final {episodes: 20, snapshots: 1, snapshot_episodes: 1}
  metaworld_true_reward:
    task: Meta-World/drawer-close-v3
    learner: ppo
    only_by_name: true
    online: {steps: 80000, policy: {gsde_steps: 4}, ppo: *falling, evaluation: *final}
  oprl_halfcheetah:
    task: halfcheetah
    learner: npg
    oprl: {teacher: oracle, evaluation: {episodes: 20}}
  oprl_spring:
    regulator: spring
    learner: npg
    oprl: {teacher: oracle, ensemble: {hidden: [64, 64, 64], steps: 800}}
  # With a small budget, so that mistakes can matter.
  teacher_oracle: &short
    task: Pendulum-v1
    learner: ppo
    preferences: &brief
      steps: 120000
      reward_model: {steps: 100}
      queries: {budget: 400, per_round: 50}
      evaluation: {snapshots: 1}
  teacher_mistake: {<<: *short, preferences: {<<: *brief, teacher: mistake}}
