"""A project's files and its console."""
