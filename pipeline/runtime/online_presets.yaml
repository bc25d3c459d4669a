# Values for the keys that stages/online/params.yaml leaves at `auto` or leaves out.
# In order, with the later winning: the learner's, the pipeline's, the task's, the task's for that
# learner, then for that pipeline, and the traits.

learners:
  vpg: {}
  a2c: {envs: 16, rollout_steps: 8}
  ppo: {}
  npg: {}
  acktr: {envs: 16, rollout_steps: 16}
  sac:
    steps: 50000
    envs: 1
    rollout_steps: 1
    normalise_observations: false
    normalise_rewards: false
    policy: {hidden: [256, 256]}
  vtrace: {rollout_steps: 16}
  bco: {}
  abco: &abco {resample: true, inverse: {attention: true}, policy: {attention: true}}
  iupe: {<<: *abco, sample: true}

pipelines:
  impala:
    continuous: {reward_clip: none, vtrace: {entropy_weight: 0.0}}
    pictures: {normalise_rewards: false, policy: {memory: 128}}
  mbpo:
    all:
      steps: 20000
      policy: {hidden: [128, 128]}
      sac: {warmup_steps: 2000, updates_per_step: 5.0, critic_hidden: [128, 128], learning_rate: 1e-3, critic_learning_rate: 1e-3}
  observation:
    continuous:
      random_episodes: 50
      episodes: 10
      success: {trial_episodes: 4}
      inverse: {features: 128, hidden: [128], steps: 600}
      policy: {features: 128, hidden: [128], steps: 600}
    pictures:
      iterations: 14
      random_episodes: 40
      inverse: &pictures {encoder: conv, features: 128, hidden: [128], batch_size: 64, steps: 250}
      policy: {<<: *pictures, learning_rate: 1e-3, first_steps: 400}
  preferences:
    all: {ppo: {clip: 0.4, clip_last: 0.0, trace_decay: 0.92}}
    continuous: {policy: {gsde_steps: 4}}

# Of the planning pipeline: for every learner, and then for one.
scenes:
  hopper:
    all: {mppi: {horizon: 64, samples: 16, iterations: 8, discount: 0.98}}
    # In a short life, trusting the values or the prior makes it fall. So it learns the values
    # slowly, always plans, and plans to the full horizon; it saves by stopping early.
    aop:
      values: {scale: 0.1}
      adaptive: {std_limit: 0.0, first_gain: -1000.0, later_gain: 0.002, persistence: 0.52}
  maze:
    all:
      steps: 1000
      goals: [0.0]
      mppi: {horizon: 12, iterations: 2, noise: 0.6}
      values: {kappa: 1.0, memory: 10000, scale: 3.0}
      adaptive: {std_limit: 0.0, error_limit: 0.0}

# How each scripted teacher of preferences differs from the oracle.
teachers:
  noisy: {rationality: 1.0}
  mistake: {mistakes: 0.1}
  skip: {skip: 0.1}
  equal: {equal: 0.1}
  myopic: {memory: 0.9}

# By the start of the task's Gymnasium id.
tasks:
  CartPole:
    all: {steps: 150000, grades: {steps: 20000}}
    a2c: {a2c: {learning_rate: 2e-3, entropy_weight: 0.01}}
    gail: {steps: 60000}
    impala: {steps: 200000, normalise_observations: false}
  Pendulum:
    all:
      steps: 150000
      grades: {steps: 20000}
      vpg: &near_sighted {discount: 0.95}
      a2c: *near_sighted
      npg: *near_sighted
      acktr: *near_sighted
      vtrace: *near_sighted
      ppo: {discount: 0.95, learning_rate: 1e-3}
    sac: {steps: 10000, sac: {warmup_steps: 1000, learning_rate: 1e-3, critic_learning_rate: 1e-3}}
    mbpo:
      steps: 2400
      sac: {warmup_steps: 400, updates_per_step: 10.0, target_rate: 0.02}
      model: {hidden: [64, 64]}
      branches: {every: 200, length: 4, count: 4000}
  Hopper:
    mbpo: {sac: {target_entropy: -1.0}, branches: {last_length: 10}}
  HalfCheetah:
    mbpo: {sac: {target_entropy: -3.0}, branches: {every: 500}}
    gail: {steps: 400000, envs: 16}
  dm_control/walker:
    preferences:
      steps: 800000
      envs: 16
      policy: {hidden: [128, 128]}
      ppo: {discount: 0.97, batch_size: 256, critic: {hidden: [128, 128]}}
      reward_model: {hidden: [128, 128], steps: 150}
  MiniGrid:
    all: {steps: 80000, evaluation: {solved_above: 0.0}}
    ppo: {rollout_steps: 64}
    impala: {steps: 400000, vtrace: {learning_rate: 1e-3, entropy_weight: 0.005}}

traits:
  reconstruction: {policy: {features: 64}}
  # Its noise is scaled by hidden units that are mostly well below 1, and dies out without a floor.
  gsde: {policy: {log_std: 0.5}, ppo: {min_log_std: 0.0}}
  pictures:
    policy: {encoder: conv, features: 128}
    grades: {steps: 0}
    ppo: {epochs: 4, entropy_weight: 0.01}
