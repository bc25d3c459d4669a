"""PPO on the simulator, with a reward that is learned from preferences."""
