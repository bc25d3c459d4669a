"""Readers of the data sets that learning libraries save."""
