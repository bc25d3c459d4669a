"""PPO on the real simulator, with a reward that is learned from preferences."""
