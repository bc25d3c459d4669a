# Values for the keys that params leave at `auto`: by scene, and then by scene and learner.
traits:
  hopper: {mppi: {horizon: 64, samples: 16, iterations: 8, discount: 0.98}}
  # In a short run, trusting the values or the prior makes it fall. So it learns the values
  # slowly, always plans, and plans to the full horizon; it saves by stopping early.
  hopper with aop:
    values: {scale: 0.1}
    adaptive: {std_limit: 0.0, first_gain: -1000.0, later_gain: 0.002, persistence: 0.52}
  maze:
    steps: 1000
    goals: [0.0]
    mppi: {horizon: 12, iterations: 2, noise: 0.6}
    values: {kappa: 1.0, memory: 10000, scale: 3.0}
    adaptive: {std_limit: 0.0, error_limit: 0.0}
  changing_maze:
    steps: 1200
    goals: [0, 1, 2, 3, 4, 5, 6, 7]
    mppi: {horizon: 20, samples: 16, iterations: 2, noise: 0.8, discount: 0.95}
    # Short targets, since one that runs across a change makes the exit look worse than it is.
    values: {hidden: [32, 32], scale: 3.0, lookahead: 4, steps: 8, learning_rate: 3e-3}
    prior: {hidden: [64, 64], steps: 8, learning_rate: 3e-3}
    # It saves by its horizon alone. Relative gains stay large at the exit, where returns are near
    # 0. The values cannot see the walls, so they notice a change but are too rough to steer by.
    adaptive:
      std_limit: 100.0
      error_limit: 1.0
      persistence: 1.0
      min_horizon: 3
      terminal_value: false
