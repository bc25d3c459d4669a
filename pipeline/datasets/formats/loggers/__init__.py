"""Readers of the files that machines and test benches record, with a clock for each signal."""
