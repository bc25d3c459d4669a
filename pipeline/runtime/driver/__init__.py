"""Runs a stage: its seeds, progress, checkpoints and errors."""
