# What docs/explanation/benchmarks/online.md and the pages beside it report. A key that names a folder of
# stages/ changes that pipeline's params.yaml.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100

# `threshold` is the return at which a task counts as solved, for measuring sample efficiency.
problems:
  cartpole_vpg: &cartpole
    title: CartPole
    task: CartPole-v1
    learner: vpg
    threshold: 475
    online: {}
  cartpole_a2c: {<<: *cartpole, learner: a2c}
  cartpole_ppo: {<<: *cartpole, learner: ppo}
  cartpole_npg: {<<: *cartpole, learner: npg}
  cartpole_acktr: {<<: *cartpole, learner: acktr}
  pendulum_ppo: &pendulum {title: Pendulum, task: Pendulum-v1, learner: ppo, threshold: -200, online: {}}
  pendulum_sac: {<<: *pendulum, learner: sac}
  # The main pipeline then runs on its medium-replay and expert sets.
  pendulum_sac_data: {title: Pendulum, task: Pendulum-v1, learner: sac, online: {}, then_milo: true}
  hidden_recurrent: &hidden
    title: CartPole without velocities, GRU
    task: benchmarks.tasks:cartpole_without_velocities
    learner: ppo
    threshold: 400
    online:
      steps: 150000
      policy: {memory: 64}
      ppo: &sequences {sequence_length: 16, batch_size: 256, epochs: 8, learning_rate: 1e-3}
  hidden_feed_forward:
    <<: *hidden
    title: CartPole without velocities, no GRU
    online: {steps: 150000, ppo: *sequences}
  minigrid: &minigrid
    title: MiniGrid DoorKey from pixels
    task: MiniGrid-DoorKey-5x5-v0
    learner: ppo
    online: {}
  minigrid_reconstruction:
    <<: *minigrid
    title: MiniGrid DoorKey from pixels, with reconstruction
    online: {reconstruction: {current: 0.05, next: 0.05}}
  gail_cartpole: &gail
    title: CartPole
    task: CartPole-v1
    learner: ppo
    expert: data/outside/cartpole_final.npz
    gail: {}
  gail_cartpole_constant: {<<: *gail, gail: &constant {discriminator: {reward: constant}}}
  gail_halfcheetah: &cheetah
    <<: *gail
    title: HalfCheetah, 2,000 pairs
    task: halfcheetah
    learner: npg
    expert: data/outside/expert_data_HalfCheetah-v4.pkl
  gail_halfcheetah_constant: {<<: *cheetah, gail: *constant}
  # Every 20th step of one episode. Cloning gets the weight decay that suited it best on seed 100.
  gail_halfcheetah_few:
    <<: *cheetah
    title: HalfCheetah, 50 pairs
    gail: {demonstrations: {trajectories: 1, subsample: 20}, cloning: {weight_decay: 3.0}}
  iupe_cartpole: &states
    title: CartPole
    task: CartPole-v1
    learner: iupe
    expert: {learner: ppo, online: {}}
    observation: {}
  abco_cartpole: {<<: *states, learner: abco}
  bco_cartpole: {<<: *states, learner: bco}
  iupe_cartpole_outside:
    <<: *states
    title: CartPole, outside expert
    expert: data/outside/cartpole_final.npz
  iupe_acrobot: &acrobot
    <<: *states
    title: Acrobot
    task: Acrobot-v1
    expert:
      learner: ppo
      online: {steps: 400000, envs: 16, grades: {steps: 20000}, ppo: {batch_size: 256, learning_rate: 1e-3}}
  abco_acrobot: {<<: *acrobot, learner: abco}
  bco_acrobot: {<<: *acrobot, learner: bco}
  iupe_mountaincar: &car {<<: *states, title: MountainCar, task: MountainCar-v0, expert: scripted}
  abco_mountaincar: {<<: *car, learner: abco}
  bco_mountaincar: {<<: *car, learner: bco}
  iupe_halfcheetah: &gait
    <<: *states
    title: HalfCheetah
    task: halfcheetah
    expert: data/outside/expert_data_HalfCheetah-v4.pkl
  abco_halfcheetah: {<<: *gait, learner: abco}
  bco_halfcheetah: {<<: *gait, learner: bco}
  iupe_minigrid: &doorkey
    <<: *car
    title: MiniGrid DoorKey from pixels
    task: MiniGrid-DoorKey-5x5-v0
    kwargs: {tile_size: 4}
  # `holds` is the greedy return that the snapshots should reach and keep.
  mbpo_pendulum:
    title: Pendulum
    task: Pendulum-v1
    learner: sac
    holds: -200
    mbpo: {evaluation: {snapshots: 12, snapshot_episodes: 50}}
  mbpo_pendulum_sac:
    title: Pendulum
    task: Pendulum-v1
    learner: sac
    holds: -200
    online: {steps: 8000, evaluation: {snapshots: 40, snapshot_episodes: 50}}
  mbpo_halfcheetah: {title: HalfCheetah, task: halfcheetah, learner: sac, seeds: [0], mbpo: {evaluation: &few {episodes: 20, snapshots: 10, snapshot_episodes: 2}}}
  mbpo_halfcheetah_sac:
    {title: HalfCheetah, task: halfcheetah, learner: sac, seeds: [0], online: {steps: 20000, evaluation: *few}}
  mopo_halfcheetah: &logs
    title: HalfCheetah, outside expert
    task: halfcheetah
    learner: sac
    data: {offline: data/outside/HalfCheetah/offline.hdf5, expert: data/outside/HalfCheetah/expert.hdf5}
    mopo: {evaluation: {episodes: 10}}
  mopo_halfcheetah_published:
    <<: *logs
    title: HalfCheetah, outside expert, the published penalty of 0.5
    seeds: [0]
    mopo: {updates: 30000, evaluation: {episodes: 10}, branches: {penalty: 0.5}}
  mopo_halfcheetah_bold:
    <<: *logs
    title: HalfCheetah, outside expert, no penalty
    mopo: {evaluation: {episodes: 10}, branches: {penalty: 0.0}}
  mopo_pendulum:
    title: Pendulum, the example logs
    task: pendulum
    learner: sac
    mopo: {updates: 5000, branches: {penalty: 0.5}, plans: true, model: {hidden: [64, 64], steps: 1000}, evaluation: {episodes: 20}}
  maze_polo: &maze {title: Maze, learner: polo, planning: {scene: maze}}
  maze_mppi: {<<: *maze, learner: mppi}
  # AOP, and fixed planners that simulate at least as many steps.
  changing_aop: &changing {title: AOP, learner: aop, planning: &walls {scene: changing_maze}}
  changing_aop_published:
    <<: *changing
    title: AOP with the published rules
    planning: {<<: *walls, adaptive: {persistence: 0.2, min_horizon: 1, terminal_value: true}}
  changing_aop_fixed:
    <<: *changing
    title: AOP with a fixed horizon of 8
    planning: {<<: *walls, adaptive: {min_horizon: 8, error_limit: 1000.0}}
  changing_mppi: &fixed {title: MPPI in full, learner: mppi, planning: *walls}
  changing_iterations: {<<: *fixed, title: "MPPI, 1 iteration", planning: {<<: *walls, mppi: {iterations: 1}}}
  changing_rollouts: {<<: *fixed, title: "MPPI, 7 rollouts", planning: {<<: *walls, mppi: {samples: 7}}}
  changing_horizon: {<<: *fixed, title: "MPPI, horizon 9", planning: &short {<<: *walls, mppi: {horizon: 9}}}
  changing_mixed:
    <<: *fixed
    title: MPPI, 1 iteration of 29 rollouts, horizon 10, noise 0.6
    planning: {<<: *walls, mppi: {iterations: 1, samples: 29, horizon: 10, noise: 0.6}}
  changing_polo: {title: "POLO, horizon 9", learner: polo, planning: *short}
  hopper_mppi: &life {title: Hopper, learner: mppi, seeds: [0], planning: {}}
  hopper_aop: {<<: *life, learner: aop}
  hopper_mppi_brief: {<<: *life, title: "Hopper, two iterations", planning: {mppi: {iterations: 2}}}
  hopper_aop_published:
    <<: *life
    title: Hopper, the published thresholds
    learner: aop
    planning:
      mppi: {discount: 0.99}
      values: {scale: 10.0}
      adaptive: {std_limit: 8.0, first_gain: 0.01, later_gain: 0.05, persistence: 0.2}
  hopper_vpg: {<<: *life, learner: vpg}
  hopper_ppo: {<<: *life, learner: ppo}
  impala_minigrid:
    title: Three MiniGrid levels from pixels
    learner: vtrace
    kwargs: {tile_size: 4}
    impala: {levels: [MiniGrid-Empty-Random-6x6-v0, MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0]}
  impala_cartpole: &stale {title: CartPole, task: CartPole-v1, learner: vtrace, impala: {evaluation: {snapshots: 1}}}
  impala_lagged: {<<: *stale, impala: &lagged {lag: 8, evaluation: {snapshots: 1}}}
  impala_lagged_uncorrected: {<<: *stale, impala: {<<: *lagged, vtrace: {correct: false}}}
