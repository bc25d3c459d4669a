"""Offline imitation without a model: IQL on a reward for being near the expert."""
