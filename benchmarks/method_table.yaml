# The rows of docs/explanation/benchmarks/methods.md. A figure is named by its records in
# benchmarks/records, without the seed, and by its key in them. `style` is a Python format.
rows:
  - method: VPG
    task: CartPole
    result: online/cartpole_vpg return.policy
    beside: {Random actions: online/cartpole_vpg return.random}
  - method: A2C
    task: CartPole
    result: online/cartpole_a2c return.policy
    beside: {Random actions: online/cartpole_a2c return.random}
  - method: NPG
    task: CartPole
    result: online/cartpole_npg return.policy
    beside: {Random actions: online/cartpole_npg return.random}
  - method: ACKTR
    task: CartPole
    result: online/cartpole_acktr return.policy
    beside: {Random actions: online/cartpole_acktr return.random}
  - method: PPO
    task: HalfCheetah
    result: peers/ppo return.ours
    beside: {Stable-Baselines3: peers/ppo return.peer}
  - method: SAC
    task: HalfCheetah
    result: peers/sac return.ours
    beside: {Stable-Baselines3: peers/sac return.peer}
  - method: PPO with memory
    task: CartPole without velocities
    result: online/hidden_recurrent return.policy
    beside: {No memory: online/hidden_feed_forward return.policy}
  - method: PPO
    task: DoorKey from pixels, solved
    result: online/minigrid solved.policy
    beside: {Its greedy actions: online/minigrid solved.greedy}
    style: ".0%"
  - method: IMPALA
    task: Three levels from pixels, solved
    result: online/impala_minigrid solved.policy
    beside: {Random actions: online/impala_minigrid solved.random}
    style: ".0%"
  - method: IMPALA
    task: CartPole with a forced lag
    result: online/impala_lagged return.greedy
    beside: {No V-trace: online/impala_lagged_uncorrected return.greedy}
  - method: GAIL
    task: HalfCheetah, 50 expert steps
    result: online/gail_halfcheetah_few return.policy
    beside: {Cloning: online/gail_halfcheetah_few return.bc_expert}
  - method: GAIL
    task: HalfCheetah, 2,000 expert steps
    result: online/gail_halfcheetah return.policy
    beside: {Cloning: online/gail_halfcheetah return.bc_expert}
  - method: BCO
    task: HalfCheetah
    result: online/bco_halfcheetah return.policy
    beside: {The expert: online/bco_halfcheetah return.expert}
  - method: ABCO
    task: HalfCheetah
    result: online/abco_halfcheetah return.policy
    beside: {The expert: online/abco_halfcheetah return.expert}
  - method: IUPE
    task: HalfCheetah
    result: online/iupe_halfcheetah return.policy
    beside: {The expert: online/iupe_halfcheetah return.expert}
  - method: IUPE
    task: DoorKey from pixels
    result: online/iupe_minigrid return.policy
    beside: {The expert: online/iupe_minigrid return.expert}
    style: "z.2f"
  - method: PrefPPO
    task: Pendulum, 1,400 answers
    result: online/preferences_pendulum return.policy
    beside: {True reward: online/pendulum_ppo_gsde return.policy}
  - method: PrefPPO
    task: Pendulum, 400 answers, a tenth wrong
    result: online/teacher_mistake return.policy
    beside: {None wrong: online/teacher_oracle return.policy}
  - method: PrefPPO
    task: Meta-World drawer, successes
    result: online/preferences_metaworld success_rate.policy
    beside: {True reward: online/metaworld_true_reward success_rate.policy}
    style: ".0%"
  - method: OPRL
    task: HalfCheetah, score
    result: online/oprl_halfcheetah score.policy
    beside: {Cloning the chosen clips: online/oprl_halfcheetah score.bc_preferred}
    style: "z.2f"
  - method: OPRL
    task: A mass on a spring, score
    result: online/oprl_spring score.policy
    beside: {Cloning the chosen clips: online/oprl_spring score.bc_preferred}
    style: "z.2f"
  - method: MBPO
    task: HalfCheetah, 20,000 steps
    result: online/mbpo_halfcheetah return.policy
    beside: {SAC: online/mbpo_halfcheetah_sac return.policy}
  - method: MOPO
    task: HalfCheetah
    result: online/mopo_halfcheetah return.policy
    beside: {Cloning: online/mopo_halfcheetah return.bc_offline}
  - method: MOPO without its penalty
    task: HalfCheetah
    result: online/mopo_halfcheetah_bold return.policy
    beside: {Cloning: online/mopo_halfcheetah_bold return.bc_offline}
  - method: MOPO's model
    task: Outcomes in its 90% interval
    result: planning/noise coverage
    style: ".0%"
  - method: MPPI
    task: A mass, quadratic cost
    result: planning/lqr mppi
    beside: {LQR: planning/lqr lqr}
    style: "z.2f"
  - method: MPPI
    task: Hopper, simulated steps a second
    result: planning/speed threads
    beside: {A Gymnasium loop: planning/speed gymnasium}
  - method: POLO
    task: Maze
    result: online/maze_polo return.policy
    beside: {MPPI: online/maze_mppi return.policy}
  - method: AOP
    task: Changing maze
    result: online/changing_aop return.policy
    beside:
      MPPI of like cost: online/changing_rollouts return.policy
      The published rules: online/changing_aop_published return.policy
  - method: AOP
    task: Hopper
    result: online/hopper_aop return.policy
    beside: {A cheaper MPPI: online/hopper_mppi_brief return.policy}
