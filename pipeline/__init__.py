"""Understudy: model-based offline imitation. Imports between the packages only go down."""
