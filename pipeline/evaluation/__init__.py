"""Measure real returns, tabulate results, and compare runs."""
