"""Training of the shipped policies that collect the example data."""
