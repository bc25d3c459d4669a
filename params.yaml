# Edit a value and `./run`, or try one with `./run understudy train seed=1`.
# `auto` takes the value of `preset`, else one that suits the data, else the default in brackets.
# Any other value always wins. docs/reference/parameters.md has more keys.

# hopper, walker2d, halfcheetah, ant, humanoid or pendulum; a Gymnasium id; your own module:name;
# or null if there is no simulator. docs/how-to/system.md has examples.
task: halfcheetah
preset: default             # or original: the published settings, which take hours
seed: 0
device: auto                # auto, cpu or cuda
threads: auto               # auto follows OMP_NUM_THREADS, or else uses every core, up to 8

system:                     # what is null comes from the preset, the simulator or the data
  simulator: true           # false never runs it
  kwargs: {}                # for making the simulator
  horizon: null             # an episode's time limit
  healthy: null             # episodes go on within bounds, such as [{column: height, low: 0.8, high: 2}]...
  terminated: null          # ...and until this module:function says that they end
  discrete: null            # whether actions are choices
  action_low: null
  action_high: null
  action_rate: null         # the most that an action may change per second
  safe_action: null         # the command while a sensor fault lasts
  unchecked: null           # observation columns that the guard only requires to be finite
  history: auto             # earlier steps that the model and the policy see, picked from the logs [null]
  inputs: null              # observation columns that come from outside, such as a set-point
  angles: null              # observation columns that wrap

goal:                       # what the policy is for; with your own logs, it can replace the expert
  track: {}                 # such as {level: level_target, tilt: {target: 0, tolerance: 0.1}}
  reach: {}                 # likewise, a state in which an episode has succeeded
  within: {}                # such as {temperature: {high: 90}}
  minimise: []              # columns to make small
  maximise: []
  effort: 0.0               # weight of the commands' size, where the aims weigh 1
  smoothness: 0.02          # weight of their movement
  function: null            # module:function, your own cost
  from_expert: auto         # read further aims from the expert [true]

data:
  offline: null             # path, or list of paths, of your logs; null collects them from the shipped teachers
  expert: null              # path of your demonstrations; likewise
  expert_where: null        # or the expert's rows in the logs, such as mode == "manual"
  exclude: null             # rows to leave out, such as 600 < time < 900
  expert_samples: auto      # expert pairs to draw (100 of a teacher's); null is all [null]
  expert_trajectories: null # or use this many whole expert episodes instead
  holdout: 0.05             # share of the offline data that is only used to check the model
  period: null              # seconds between the policy's steps; null takes the time column's
  labelling:
    enabled: false          # infer the expert's actions from its states, with an inverse model of the logs
  columns:                  # only for names that are not the usual ones; docs/reference/formats.md
    observations: null
    actions: null
    next_observations: null
    rewards: null
    terminals: null
    timeouts: null
    dones: null
    episode: null
    step: null
    time: null

collect:
  offline_steps: auto       # [200000]
  expert_episodes: 50

ensemble:
  members: auto             # [4]
  held_out: auto            # further members, which only judge checkpoints [2]
  hidden: auto              # layer widths [[160, 160, 160, 160]]; with aims, [64, 64, 64]
  steps: auto               # [2400]; with aims, 1200

threshold:
  quantile: auto            # of the members' disagreement on offline data; 1.0 is its maximum [0.99]

warmstart:
  hidden: auto              # the policy's layer widths [[64, 64]]
  steps: auto               # [1500]; with aims, 600

reward:                     # only for a run without aims
  input: auto               # what is matched: s, sa, ss or sas null follows from the data [null]
  penalty_weight: auto      # pessimism where the members disagree, 0 to 1 [0.1]

optimize:
  iterations: auto          # at most, since it may stop early [200]; with aims, 100
  checkpoint_every: auto    # one checkpoint is selected, without the simulator [20]; with aims, 8
  imagination:
    episodes: auto          # imagined side by side [1024]; with aims, 128
    steps: auto             # per episode and policy step [16]; with aims, 32
    noise: auto             # is added where the members disagree; up to 2.2 if the system can fall [0.0]

monitor:
  every: 0                  # log real returns every so many iterations; never changes the result
  episodes: 50

baselines:
  bc_expert: {steps: auto}  # [3000]; with aims, 1500
  bc_offline: {steps: auto} # [5000]; with aims, 1500
  bc_both: {steps: auto}    # [5000]; with aims, 1500

evaluate:
  episodes: 50
  oracle_episodes: 4        # per checkpoint, to report the best by real return; 0 skips that
  expert_return: null       # the return that scores 1; null takes the expert data's mean
