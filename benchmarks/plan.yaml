# What docs/explanation/benchmarks/offline.md reports. `set` changes the default params, as `dvc exp run -S` would.
# A problem's `system` is a preset, or one of machines.py or regulators.py, and by default has the problem's name.
seeds: [0, 1, 2]  # settings are tuned on seeds from 100
variant_seeds: [2]
set: {collect: {expert_episodes: 20}, data: {expert_samples: 100}}  # for every run
seabo: {seeds: [0], updates: 20000}  # beside the defaults, on the presets' systems

problems:
  hopper: {title: Hopper, seeds: &gaits [2, 3, 4]}  # Walker2d's seed 1 was tuned on too.
  walker2d: {title: Walker2d, seeds: *gaits}
  halfcheetah: {title: HalfCheetah, seeds: *gaits}
  ant: {title: Ant, seeds: *gaits}
  humanoid: {title: Humanoid, seeds: *gaits}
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
    seeds: *gaits
    extra: true
    system: hopper
    set:
      data: &hopper {offline: data/outside/Hopper/offline.hdf5, expert: data/outside/Hopper/expert.hdf5}
  reference_walker2d:
    title: Walker2d, outside expert
    seeds: *gaits
    extra: true
    system: walker2d
    set:
      data: &walker2d {offline: data/outside/Walker2d/offline.hdf5, expert: data/outside/Walker2d/expert.hdf5}
  reference_halfcheetah:
    title: HalfCheetah, outside expert
    seeds: *gaits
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
    title: Hopper, the `original` preset with small networks
    seeds: [2]
    extra: true
    tuned: true
    system: hopper
    set: {preset: original, ensemble: {hidden: [128, 128]}}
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

variants:
  ablated: [walker2d, hopper_original]
  ablations:
    no_penalty:
      title: No pessimism
      set: {reward: {penalty_weight: 0.0, excess_penalty: 0.0}, optimize: {prior_weight: 0.0, imagination: {noise: 0.0}}}
