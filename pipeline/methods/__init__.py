"""One folder for each method. Its spec.py names its config, its presets and its recipe."""
