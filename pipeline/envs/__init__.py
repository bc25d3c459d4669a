"""Tasks and their simulators. Only this package imports Gymnasium."""
