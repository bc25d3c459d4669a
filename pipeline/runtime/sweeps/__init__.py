"""DVC experiments: one, a queue of them, or many on a cluster."""
