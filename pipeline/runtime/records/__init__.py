"""Finished runs as named records in runs/, which later runs never change."""
