# Values for the keys that params.yaml leaves at `auto` or leaves out.
# A preset under `presets` wins over the task's.

tasks:
  # Tuned where the expert jumps higher than any log does. There AdamW's smoother fit and clipped
  # inputs extrapolate better, and a narrow kernel tells the expert's hop from a dive.
  hopper:
    ensemble: {optimiser: adamw, steps: 20000, batch_size: 256, learning_rate: 3e-3, clip_inputs: true}
    warmstart: {log_std: -0.5}
    reward: {kind: nearest, bandwidth_quantile: 0.03, min_bandwidth: 0.2}
    optimize:
      iterations: 200
      imagination: {expert_starts: 0.5, noise: 1.0}
      npg: {kl_last: 0.02, min_log_std: -1.5, critic: {steps: 60}}
  walker2d:
    reward: {kind: nearest}
    optimize:
      iterations: 200
      imagination: {expert_starts: 0.7, noise: 4.0}
      npg: {kl_first: 0.02}
  halfcheetah: {}
  pendulum:
    collect: {offline_steps: 50000}
    ensemble: {hidden: [64, 64], steps: 2000}
    warmstart: {log_std: -0.5}
    optimize:
      iterations: 100
      imagination: {horizon: 200}
      npg: {cloning_weight: 0.0, kl_first: 0.02}

presets:
  default: {}
  # Chang et al. (2021), with their Hopper values where those differ by task.
  original:
    data: {expert_samples: 500}
    ensemble:
      members: 4
      hidden: [1024, 1024]
      activation: relu
      spread: mean_absolute
      saturate: false
      clip_inputs: false
      steps: 100000  # not a published figure: 128 passes over 200,000 transitions
      batch_size: 256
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
      input: sa
      form: published
      penalty_weight: 0.0025
      features: 512
      bandwidth_quantile: 0.1
      min_bandwidth: 0.0
      feature_memory: 0.0
    optimize:
      iterations: 300
      inner_steps: 1
      averaging: 0.0
      imagination: {episodes: 1000, steps: 40, horizon: 400, expert_starts: 0.2, noise: 0.0}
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
        # Two passes over the 40,000 samples.
        critic: {hidden: [128, 128], steps: 160, batch_size: 500, learning_rate: 1e-3, weight_decay: 1e-3}

# What `prepare` may find in the data. These apply in order, to `reward` and `optimize` only.
traits:
  # Only for a task without a preset.
  can_fall:
    optimize:
      iterations: 200
      imagination: {expert_starts: 0.7, noise: 4.0}
      npg: {kl_first: 0.02}
  no_expert_actions:
    reward: {input: ss}
  only_expert_states:
    reward: {input: s}
