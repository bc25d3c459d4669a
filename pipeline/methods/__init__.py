"""Recipes that combine experience, a reward and an update rule."""
