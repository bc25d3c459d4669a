# What docs/explanation/benchmarks/methods.md reports. A key that names a folder of
# stages/ changes that pipeline's params.yaml.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100

problems:
  cartpole_vpg: &cartpole
    task: CartPole-v1
    learner: vpg
    online: {}
  cartpole_a2c: {<<: *cartpole, learner: a2c}
  cartpole_npg: {<<: *cartpole, learner: npg}
  cartpole_acktr: {<<: *cartpole, learner: acktr}
  hidden_recurrent: &hidden
    task: benchmarks.tasks:cartpole_without_velocities
    learner: ppo
    online:
      steps: 150000
      policy: {memory: 64}
      ppo: &sequences {sequence_length: 16, batch_size: 256, epochs: 8, learning_rate: 1e-3}
  hidden_feed_forward:
    <<: *hidden
    online: {steps: 150000, ppo: *sequences}
  minigrid:
    task: MiniGrid-DoorKey-5x5-v0
    learner: ppo
    online: {}
  gail_halfcheetah: &cheetah
    task: halfcheetah
    learner: npg
    expert: data/outside/expert_data_HalfCheetah-v4.pkl
    gail: {}
  # Every 20th step of one episode. Cloning gets the weight decay that suited it best on seed 100.
  gail_halfcheetah_few:
    <<: *cheetah
    gail: {demonstrations: {trajectories: 1, subsample: 20}, cloning: {weight_decay: 3.0}}
  iupe_halfcheetah: &gait
    learner: iupe
    observation: {}
    task: halfcheetah
    expert: data/outside/expert_data_HalfCheetah-v4.pkl
  abco_halfcheetah: {<<: *gait, learner: abco}
  bco_halfcheetah: {<<: *gait, learner: bco}
  iupe_minigrid:
    <<: *gait
    expert: scripted
    task: MiniGrid-DoorKey-5x5-v0
    kwargs: {tile_size: 4}
  mbpo_halfcheetah: {task: halfcheetah, learner: sac, seeds: [0], mbpo: {evaluation: &few {episodes: 20, snapshots: 10, snapshot_episodes: 2}}}
  mbpo_halfcheetah_sac:
    {task: halfcheetah, learner: sac, seeds: [0], online: {steps: 20000, evaluation: *few}}
  mopo_halfcheetah: &logs
    task: halfcheetah
    learner: sac
    data: {offline: data/outside/HalfCheetah/offline.hdf5, expert: data/outside/HalfCheetah/expert.hdf5}
    mopo: {evaluation: {episodes: 10}}
  mopo_halfcheetah_bold:
    <<: *logs
    mopo: {evaluation: {episodes: 10}, branches: {penalty: 0.0}}
  maze_polo: &maze {learner: polo, planning: {scene: maze}}
  maze_mppi: {<<: *maze, learner: mppi}
  # AOP, and a fixed planner that simulates at least as many steps.
  changing_aop: &changing {learner: aop, planning: &walls {scene: changing_maze}}
  changing_aop_published:
    <<: *changing
    planning: {<<: *walls, adaptive: {persistence: 0.2, min_horizon: 1, terminal_value: true}}
  changing_rollouts: {learner: mppi, planning: {<<: *walls, mppi: {samples: 7}}}
  hopper_aop: &life {learner: aop, seeds: [0], planning: {}}
  hopper_mppi_brief: {<<: *life, learner: mppi, planning: {mppi: {iterations: 2}}}
  impala_minigrid:
    learner: vtrace
    kwargs: {tile_size: 4}
    impala: {levels: [MiniGrid-Empty-Random-6x6-v0, MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0]}
  impala_lagged: &stale {task: CartPole-v1, learner: vtrace, impala: &lagged {lag: 8, evaluation: {snapshots: 1}}}
  impala_lagged_uncorrected: {<<: *stale, impala: {<<: *lagged, vtrace: {correct: false}}}
