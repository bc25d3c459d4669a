"""Adversarial imitation on the simulator, over any on-policy learner."""
