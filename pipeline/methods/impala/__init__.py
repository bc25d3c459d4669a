"""Actors on several levels feed one V-trace learner."""
