"""Rewards made from demonstrations, preferences or novelty."""
