"""Ray's sessions, nodes and actors."""
