# Values for the keys that a method's params leave at `auto` or leave out. These serve every method
# that learns on a simulator; a method's own presets.yaml has the same sections.
# Later ones win: learners, all, actions, tasks (`all`, then the learner), traits.

learners:
  a2c: {envs: 16, rollout_steps: 8}
  acktr: {envs: 16, rollout_steps: 16}

# By the start of the task's Gymnasium id.
tasks:
  CartPole:
    all: {steps: 150000}
    a2c: {a2c: {learning_rate: 2e-3, entropy_weight: 0.01}}
  Pendulum:
    all:
      steps: 150000
      vpg: &near_sighted {discount: 0.95}
      a2c: *near_sighted
      npg: *near_sighted
      acktr: *near_sighted
      ppo: {discount: 0.95, learning_rate: 1e-3}
  MiniGrid:
    all: {steps: 80000, evaluation: {solved_above: 0.0}}
    ppo: {rollout_steps: 64}

traits:
  reconstruction: {policy: {features: 64}}
  # Its noise is scaled by hidden units that are mostly well below 1, and dies out without a floor.
  gsde: {policy: {log_std: 0.5}, ppo: {min_log_std: 0.0}}
  pictures:
    policy: {encoder: conv, features: 128}
    ppo: {epochs: 4, entropy_weight: 0.01}
