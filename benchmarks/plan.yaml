# What docs/benchmarks.md reports. `set` changes the default params, as `dvc exp run -S` would.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100
set: {evaluate: {episodes: 20, sampled: false}}  # for every run

problems:
  hopper: {title: Hopper, target: 0.95, set: {task: hopper}}
  walker2d: {title: Walker2d, target: 0.95, set: {task: walker2d}}
  halfcheetah: {title: HalfCheetah, target: 0.95, set: {task: halfcheetah}}
  ant: {title: Ant, target: 0.95, set: {task: ant}}
  humanoid: {title: Humanoid, target: 0.93, set: {task: humanoid}}
  reference_hopper:
    title: Hopper, reference
    target: 0.75
    set:
      task: hopper
      data: {offline: data/outside/Hopper/offline.hdf5, expert: data/outside/Hopper/expert.hdf5}
  reference_walker2d:
    title: Walker2d, reference
    target: 0.95
    set:
      task: walker2d
      data: {offline: data/outside/Walker2d/offline.hdf5, expert: data/outside/Walker2d/expert.hdf5}
  reference_halfcheetah:
    title: HalfCheetah, reference
    target: 0.95
    set:
      task: halfcheetah
      data: {offline: data/outside/HalfCheetah/offline.hdf5, expert: data/outside/HalfCheetah/expert.hdf5}
  pendulum:
    title: Pendulum, outside files
    set:
      task: pendulum
      data: {offline: data/outside/pendulum_random_v1.1.0.h5, expert: data/outside/expert_pendulum.npz}

# Variants reuse their problem's data and ensemble, and have no oracle.
variants:
  set: {evaluate: {oracle_episodes: 0}}
  pairs: {problems: [walker2d, halfcheetah], counts: [10, 25, 500]}
  ablated: walker2d
  ablations:
    no_penalty: {title: No penalty, set: {reward: {penalty_weight: 0.0}}}
    no_cloning: {title: No cloning term, set: {optimize: {npg: {cloning_weight: 0.0}}}}
    no_warm_start: {title: No warm start, set: {warmstart: {steps: 0}}}
    published_cost:
      title: The published cost
      set:
        reward: {kind: mmd, form: published, penalty_weight: 0.0025, bandwidth_quantile: 0.1, min_bandwidth: 0.0, feature_memory: 0.0}
    constant_reward: {title: A constant reward, set: {reward: {kind: constant}}}
