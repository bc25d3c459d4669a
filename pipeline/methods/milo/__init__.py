"""MILO: imitation inside a pessimistic model of the logs."""
