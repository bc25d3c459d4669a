"""Long runs and timings. docs/results.md and docs/speed.md give the commands."""
