# Values for the keys that params.yaml leaves at `auto` or leaves out.
# A preset under `presets` wins over the task's.

# For expert data that the shipped teachers make. Of a user's own, every pair counts.
teachers:
  data: {expert_samples: 100}

# How much example data a task collects. No setting of the learning depends on a task's name.
tasks:
  humanoid: {collect: {offline_steps: 400000}}
  pendulum: {collect: {offline_steps: 50000}}

presets:
  default: {}
  # Chang et al. (2021), with their Hopper values where those differ by task.
  original:
    data: {expert_samples: 500}
    goal: {from_expert: false}
    ensemble:
      members: 4
      held_out: 0
      hidden: [1024, 1024]
      activation: relu
      mixed_precision: false
      spread: mean_absolute
      saturate: false
      steps: 100000  # not a published figure: 128 passes over 200,000 transitions
      batch_size: 256
      history: 0
      expert_share: 0.0
      early_share: 0.0
      loss: squared
      optimiser: nesterov
      learning_rate: 1e-4
      weight_decay: 0.0
      anneal: false
      max_gradient_norm: 1.0
    threshold: {quantile: 1.0}
    warmstart:
      hidden: [32, 32]
      steps: 3125  # one pass over 200,000 transitions
      batch_size: 64
      learning_rate: 1e-3
      weight_decay: 0.0
      anneal: false
      expert_share: 0.0
      expert_input_noise: 0.0
      log_std: -0.25
    reward:
      kind: mmd
      form: published
      penalty_weight: 0.0025
      excess_penalty: 0.0
      features: 512
      bandwidth_quantile: 0.1
      min_bandwidth: 0.0
      feature_memory: 0.0
    optimize:
      learner: npg
      iterations: 300
      inner_steps: 1
      averaging: 0.0
      selection: {rule: last, patience: null}
      imagination: {episodes: 1000, steps: 40, horizon: 400, expert_starts: 0.2, early_starts: 0.0, noise: 0.0, fall_rate: null}
      npg:
        discount: 0.995
        trace_decay: 0.97
        kl_first: 0.025
        kl_last: 0.025
        cg_steps: 25
        damping: 1e-4
        fisher_rows: 4000  # the optional subsample
        min_log_std: -2.0
        cloning_weight: 0.1
        cloning_fade: 0.0
        # Two passes over the 40,000 samples.
        critic: {hidden: [128, 128], mixed_precision: false, steps: 160, batch_size: 500, learning_rate: 1e-3, weight_decay: 1e-3}

# What `prepare` may find in the data. These apply in order, and not to `data`.
traits:
  # Gradients pass through the model, so it is smooth and exact, and is right over many steps.
  has_aims:
    ensemble:
      hidden: [64, 64, 64]
      activation: silu
      linear: true
      mixed_precision: false
      history: 0
      steps: 1200
      batch_size: 256
      max_passes: 80
      rollout_share: 0.08
    threshold: {expert_quantile: 0.9}
    warmstart: {steps: 600, expert_input_noise: 0.0}
    baselines: {bc_expert: {steps: 1500}, bc_offline: {steps: 1500}, bc_both: {steps: 1500}}
    optimize:
      iterations: 100
      inner_steps: 5
      checkpoint_every: 8
      selection: {patience: 2}
      imagination: {episodes: 128, steps: 32}
      gradients: {learning_rate: 0.02}
  # The rest are for likeness alone. Noise teaches a policy to keep clear of a fall, and where
  # nothing can fall it only slows it. A longer view makes a fall cost more. The margin from a
  # fall grows after the score has levelled.
  can_fall:
    optimize: {imagination: {noise: 1.8, fall_rate: 0.003}, npg: {discount: 0.995}, selection: {patience: null}}
  # Continuous actions without aims. The names stand for the formulas in setup/sizes.py.
  gait:
    ensemble: {hidden: narrow_model_widths, steps: 1600, batch_size: 512, learning_rate: 0.02}
    warmstart: {hidden: policy_widths, steps: cloning_steps, best_share: 0.2, expert_share: expert_weight, log_std: -1.2}
    baselines: {bc_expert: &wide {hidden: policy_widths}, bc_offline: *wide, bc_both: *wide}
    reward: {excess_penalty: 0.5, tolerated_uncertainty: 0.0}
    optimize:
      averaging: 0.96
      prior_weight: 0.004
      imagination: {horizon: 1000, averaged: true}
      npg: {kl_first: 0.04, kl_last: 0.005, cloning_fade: 0.5}
  # A model's small error only slows a body that cannot fall, but topples one that can.
  # The members' mean lacks the errors by which they differ, so it needs more noise.
  gait_can_fall:
    ensemble: {hidden: model_widths, steps: 2400, batch_size: 1024, learning_rate: 0.01}
    reward: {survival_bonus: 0.2}
    optimize: {iterations: 250, imagination: {noise: 2.2}, npg: {trace_decay: 0.9, critic: {steps: 60}}}
  # What even a history cannot show, such as a hopper's speed in flight, the model takes to be usual.
  can_fall_with_history:
    optimize: {imagination: {noise: 4.0}}
