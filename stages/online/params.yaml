# Online learning; docs/explanation/online.md. `task`, `seed`, `device`, `threads` and `system` are params.yaml's.
# `auto` takes the preset's value, else the default in brackets.
# docs/reference/parameters.md has more keys.

learners: []                # a list: any of vpg, a2c, ppo, npg, acktr and sac
steps: auto                 # in the simulator [500000]
envs: auto                  # side by side [8]
rollout_steps: auto         # of each, between updates [256]
normalise_observations: auto # [true]
normalise_rewards: auto     # [true]

policy:
  encoder: auto             # mlp; or for pictures conv or residual [mlp]
  features: auto            # the encoder's outputs, which the critic shares; 0 is no encoder [0]
  memory: auto              # the width of a GRU; 0 is none [0]
  hidden: auto              # layer widths [[64, 64]]
  log_std: auto             # exploration noise at the start; 0.5 with gSDE, else [-0.5]
  gsde_steps: auto          # state-dependent exploration, redrawn this often; 0 is off [0]

reconstruction:             # weights of the auxiliary losses
  current: 0.0
  next: 0.0

evaluation:
  snapshots: auto           # policies saved and measured along the way [20]
  snapshot_episodes: 5
  episodes: 50
  solved_above: auto        # the return above which an episode counts as solved [null]

delivery:
  sample: null              # draw discrete actions: true, false, or null for whichever does better

grades:
  steps: auto               # in each of the random, medium and expert sets; 0 writes none [50000]
  medium_share: 0.4         # of the way from the random return to the expert's

vpg:
  learning_rate: auto       # [0.01]
  trace_decay: auto         # GAE's lambda; 1 gives plain returns [0.95]
  entropy_weight: auto      # [0.0]
a2c:
  learning_rate: auto       # [0.0007]
  trace_decay: auto         # [0.95]
  entropy_weight: auto      # [0.0]
  critic: {kind: auto}      # value; or q, for discrete actions [value]
ppo:
  learning_rate: auto       # [0.0005]
  anneal: auto              # the rate falls linearly to zero [true]
  discount: auto            # [0.99]
  epochs: auto              # [10]
  batch_size: auto          # [128]
  clip: auto                # [0.2]
  clip_last: auto           # the clip range moves linearly to this [null]
  entropy_weight: auto      # [0.0]
  sequence_length: auto     # steps that a GRU's gradient spans; null is the rollout [null]
npg:
  kl_first: auto            # the first step's size [0.02]
  kl_last: auto             # [0.001]
acktr:
  kl: auto                  # the trust region [0.001]
  entropy_weight: auto      # [0.0]
sac:
  learning_rate: auto       # [0.0003]
  updates_per_step: auto    # [1.0]
  warmup_steps: auto        # of uniform actions [5000]
  deterministic: auto       # [false]
