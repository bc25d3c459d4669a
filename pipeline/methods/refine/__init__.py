"""Improve the policy of a MILO run in rounds, each with a few trials on the real system."""
