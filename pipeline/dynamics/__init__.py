"""The learned model: training, diagnostics and imagined episodes."""
