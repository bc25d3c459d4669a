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
