# What docs/online-benchmarks.md reports. `online` or `gail` changes that pipeline's params.yaml.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100

problems:
  cartpole_vpg: &cartpole
    title: CartPole
    task: CartPole-v1
    learner: vpg
    target: 475
    online: {}
  cartpole_a2c: {<<: *cartpole, learner: a2c}
  cartpole_ppo: {<<: *cartpole, learner: ppo}
  cartpole_npg: {<<: *cartpole, learner: npg}
  cartpole_acktr: {<<: *cartpole, learner: acktr}
  pendulum_ppo: &pendulum {title: Pendulum, task: Pendulum-v1, learner: ppo, target: -200, online: {}}
  pendulum_sac: {<<: *pendulum, learner: sac}
  # The main pipeline then runs on its medium-replay and expert sets.
  pendulum_sac_data: {title: Pendulum, task: Pendulum-v1, learner: sac, online: {}, then_milo: true}
  hidden_recurrent: &hidden
    title: CartPole without velocities, GRU
    task: benchmarks.tasks:cartpole_without_velocities
    learner: ppo
    target: 400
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
    expert: ../shared/data/imitation/cartpole_final.npz
    gail: {}
  gail_cartpole_constant: {<<: *gail, gail: &constant {discriminator: {reward: constant}}}
  gail_halfcheetah: &cheetah
    <<: *gail
    title: HalfCheetah
    task: halfcheetah
    learner: npg
    expert: ../shared/data/cs285/expert_data_HalfCheetah-v4.pkl
  gail_halfcheetah_constant: {<<: *cheetah, gail: *constant}
