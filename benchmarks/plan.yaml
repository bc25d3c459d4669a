# What docs/benchmarks.md reports. `set` changes the default params, as `dvc exp run -S` would.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100
# For every run. These tables are of the optimiser; verdicts.py measures what is delivered by default.
set: {evaluate: {episodes: 20, sampled: false}, optimize: {selection: {rule: imagined}}}

problems:
  hopper: {title: Hopper, target: 0.95, set: {task: hopper}}
  walker2d: {title: Walker2d, target: 0.95, set: {task: walker2d}}
  halfcheetah: {title: HalfCheetah, target: 0.95, set: {task: halfcheetah}}
  halfcheetah_ppo:
    {title: "HalfCheetah, with PPO", tuned: true, set: {task: halfcheetah, optimize: {learner: ppo}}}
  halfcheetah_probabilistic:
    title: HalfCheetah, with the probabilistic ensemble
    tuned: true
    set: {task: halfcheetah, ensemble: {kind: probabilistic}}
  ant: {title: Ant, target: 0.95, set: {task: ant}}
  humanoid: {title: Humanoid, target: 0.93, set: {task: humanoid}}
  reference_hopper:
    title: Hopper, reference
    target: 0.75
    set:
      task: hopper
      data: {offline: data/outside/Hopper/offline.hdf5, expert: data/outside/Hopper/expert.hdf5}
  # Not the defaults. Where the expert jumps higher than any log does, AdamW's smoother fit and
  # clipped inputs extrapolate better, and a narrow kernel tells the expert's hop from a dive.
  reference_hopper_tuned:
    title: Hopper, reference, tuned for it
    tuned: true
    set:
      task: hopper
      data: {offline: data/outside/Hopper/offline.hdf5, expert: data/outside/Hopper/expert.hdf5}
      ensemble:
        {hidden: [128, 128, 128], activation: silu, optimiser: adamw, steps: 20000, batch_size: 256,
         learning_rate: 3e-3, weight_decay: 0.01, clip_inputs: true, mixed_precision: false}
      warmstart: {log_std: -0.5, expert_share: 0.0}
      reward: {kind: nearest, bandwidth_quantile: 0.03, min_bandwidth: 0.2}
      optimize:
        iterations: 200
        imagination: {episodes: 256, steps: 48, noise: 1.0, fall_rate: null}
        npg: {kl_first: 0.05, kl_last: 0.02, min_log_std: -1.5, cloning_fade: 0.0, critic: {steps: 60}}
  reference_walker2d:
    title: Walker2d, reference
    target: 0.95
    set:
      task: walker2d
      data: {offline: data/outside/Walker2d/offline.hdf5, expert: data/outside/Walker2d/expert.hdf5}
  # Not the defaults. The nearest-pair reward alone fails Pendulum, and this much noise Humanoid.
  reference_walker2d_tuned:
    title: Walker2d, reference, tuned for it
    tuned: true
    set:
      task: walker2d
      data: {offline: data/outside/Walker2d/offline.hdf5, expert: data/outside/Walker2d/expert.hdf5}
      warmstart: {expert_share: 0.0}
      reward: {kind: nearest}
      optimize:
        iterations: 200
        imagination: {episodes: 256, steps: 48, expert_starts: 0.7, noise: 4.0, fall_rate: null}
        npg: {kl_first: 0.02, kl_last: 0.005, min_log_std: -2.0, cloning_fade: 0.0}
  reference_halfcheetah:
    title: HalfCheetah, reference
    target: 0.95
    set:
      task: halfcheetah
      data: {offline: data/outside/HalfCheetah/offline.hdf5, expert: data/outside/HalfCheetah/expert.hdf5}
  pendulum:
    title: Pendulum, outside files
    metric: return
    set:
      task: pendulum
      data: {offline: data/outside/pendulum_random_v1.1.0.h5, expert: data/outside/expert_pendulum.npz}

# Variants reuse their problem's data and ensemble, and have no oracle.
variants:
  set: {evaluate: {oracle_episodes: 0}}
  pairs: {problems: [hopper, halfcheetah], counts: [10, 25, 500]}
  ablated: hopper
  ablations:
    no_penalty: {title: No penalty, set: {reward: {penalty_weight: 0.0}}}
    no_cloning: {title: No cloning term, set: {optimize: {npg: {cloning_weight: 0.0}}}}
    no_warm_start: {title: No warm start, set: {warmstart: {steps: 0}}}
    published_cost:
      title: The published cost
      set:
        reward: {kind: mmd, form: published, penalty_weight: 0.0025, bandwidth_quantile: 0.1, min_bandwidth: 0.0, feature_memory: 0.0}
    constant_reward: {title: A constant reward, set: {reward: {kind: constant}}}
