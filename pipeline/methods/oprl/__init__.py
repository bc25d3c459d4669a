"""A reward from preferences between logged clips, and a policy inside a model of the logs."""
