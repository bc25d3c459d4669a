"""Offline reinforcement learning inside a model of the logs, which need rewards."""
