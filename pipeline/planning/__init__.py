"""Planners, and the values and priors that shorten their work."""
