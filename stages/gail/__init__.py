"""Adversarial imitation on the real simulator, over any on-policy learner."""
