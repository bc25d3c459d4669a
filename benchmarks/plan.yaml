# What docs/explanation/benchmarks/offline.md reports. `set` changes the default params, as `dvc exp run -S` would.
# A problem's `system` is a preset, or one of machines.py or regulators.py, and by default has the problem's name.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100
variant_seeds: [0]
set: {collect: {expert_episodes: 20}, data: {expert_samples: 100}}  # for every run
seabo: {seeds: [0], updates: 20000}  # beside the defaults, on the presets' systems

problems:
  hopper: {title: Hopper}
  walker2d: {title: Walker2d}
  halfcheetah: {title: HalfCheetah}
  ant: {title: Ant}
  humanoid: {title: Humanoid}
  own_pendulum: {title: Pendulum, system: pendulum}

  # For docs/explanation/benchmarks/machines.md. Each has five expert runs, and only says what its columns are.
  # Where seeds 0 to 2 led to a change of the settings, others are reported.
  crane:
    title: "Crane: delay, positions only"
    machine: true
    set:
      data: {expert_samples: null, columns: {observations: [trolley, swing], actions: force}}
  arm:
    title: "Arm: new set-points"
    seeds: [3, 4, 5]
    machine: true
    set:
      data: {expert_samples: null, columns: {observations: [angle, speed, target], actions: torque}}
      system: {inputs: target}
  oven:
    title: "Oven: slow, a noisy sensor"
    machine: true
    set:
      data: {expert_samples: null, columns: {observations: chamber, actions: heater}}
  servo:
    title: "Servo: target positions, delay"
    seeds: [3, 4, 5]
    machine: true
    set:
      data: {expert_samples: null, columns: {observations: [position, goal], actions: command}}
      system: {inputs: goal}
  hopper_positions:
    title: "Hopper, positions only"
    seeds: [3, 4, 5]
    machine: true
    set: {collect: {expert_episodes: 5}, data: {expert_samples: null}}

  spring: {}
  tracker: {}
  two_masses: {}
  long: {}
  hardening: {}
  three_masses: {}
  noisy_expert: {}
  nonlinear_expert: {}
  quiet_logs: {}
  narrow_logs: {}
  few_logs: {}
  no_velocity: {}
  stiff: {}
  four_masses: {}
  nonlinear_two_masses: {}
  two_masses_no_velocity: {}

  # An extra runs only when it is named. These need files from outside the repository.
  reference_hopper:
    title: Hopper, outside expert
    extra: true
    system: hopper
    set:
      data: &hopper {offline: data/outside/Hopper/offline.hdf5, expert: data/outside/Hopper/expert.hdf5}
  reference_walker2d:
    title: Walker2d, outside expert
    extra: true
    system: walker2d
    set:
      data: &walker2d {offline: data/outside/Walker2d/offline.hdf5, expert: data/outside/Walker2d/expert.hdf5}
  reference_halfcheetah:
    title: HalfCheetah, outside expert
    extra: true
    system: halfcheetah
    set:
      data: {offline: data/outside/HalfCheetah/offline.hdf5, expert: data/outside/HalfCheetah/expert.hdf5}
  pendulum:
    title: Pendulum, outside files
    extra: true
    set:
      data: {offline: data/outside/pendulum_random_v1.1.0.h5, expert: data/outside/expert_pendulum.npz}

  # These do not use the defaults, so the summaries leave them out.
  hopper_original:
    title: Hopper, the `original` preset, cut short
    extra: true
    tuned: true
    system: hopper
    set: {preset: original, ensemble: {steps: 3000}, optimize: {iterations: 50}}
  humanoid_large:
    title: Humanoid, with its preset's sizes and 500 pairs
    extra: true
    tuned: true
    system: humanoid
    set:
      data: {expert_samples: 500}
      ensemble: {hidden: [256, 256, 256, 256], steps: 3000}
      warmstart: {hidden: [128, 128], steps: 5000}
      optimize: {iterations: 400}
      baselines: {bc_expert: &wide {hidden: [128, 128]}, bc_offline: *wide, bc_both: *wide}
  # The optimiser for aims, on gaits. Each goal is the expert's speed, and the expert fills in the rest.
  hopper_gradients:
    title: Hopper, by gradients through the model
    extra: true
    tuned: true
    system: hopper
    set:
      goal: {track: {5: 2.6}}
      ensemble: &larger {hidden: [128, 128, 128], steps: 1500, batch_size: 512}
  halfcheetah_gradients:
    title: HalfCheetah, by gradients through the model
    extra: true
    tuned: true
    system: halfcheetah
    set:
      goal: {track: {8: 4.6}}
      ensemble: *larger
  halfcheetah_ppo:
    {title: "HalfCheetah, with PPO", extra: true, tuned: true, system: halfcheetah, set: {optimize: {learner: ppo}}}
  halfcheetah_probabilistic:
    title: HalfCheetah, with the probabilistic ensemble
    extra: true
    tuned: true
    system: halfcheetah
    set: {ensemble: {kind: probabilistic}}
  # Where the expert jumps higher than any log does, AdamW's smoother fit and clipped inputs
  # extrapolate better, and a narrow kernel tells the expert's hop from a dive.
  reference_hopper_tuned:
    title: Hopper, outside expert, tuned for it
    extra: true
    tuned: true
    system: hopper
    set:
      data: *hopper
      ensemble:
        {hidden: [128, 128, 128], activation: silu, optimiser: adamw, steps: 20000, batch_size: 256,
         learning_rate: 3e-3, weight_decay: 0.01, clip_inputs: true, mixed_precision: false}
      warmstart: {log_std: -0.5, expert_share: 0.0}
      reward: {kind: nearest, bandwidth_quantile: 0.03, min_bandwidth: 0.2}
      optimize:
        iterations: 200
        imagination: {episodes: 256, steps: 48, noise: 1.0, fall_rate: null}
        npg: {kl_first: 0.05, kl_last: 0.02, min_log_std: -1.5, cloning_fade: 0.0, critic: {steps: 60}}
  # The nearest-pair reward alone fails Pendulum, and this much noise Humanoid.
  reference_walker2d_tuned:
    title: Walker2d, outside expert, tuned for it
    extra: true
    tuned: true
    system: walker2d
    set:
      data: *walker2d
      warmstart: {expert_share: 0.0}
      reward: {kind: nearest}
      optimize:
        iterations: 200
        imagination: {episodes: 256, steps: 48, expert_starts: 0.7, noise: 4.0, fall_rate: null}
        npg: {kl_first: 0.02, kl_last: 0.005, min_log_std: -2.0, cloning_fade: 0.0}

variants:
  pairs: {problems: [hopper], counts: [10, 25, 500]}
  ablated: walker2d
  ablations:
    no_penalty: {title: No pessimism, set: {reward: {penalty_weight: 0.0, excess_penalty: 0.0}}}
    no_history: {title: No history in the model, set: {ensemble: {history: 0}}}
    no_expert_steps: {title: No expert steps in the model's data, set: {ensemble: {expert_share: 0.0}}}
    no_whitening: {title: No whitening of the reward, set: {reward: {whitening_ridge: null}}}
