"""Long runs and timings. docs/benchmarks.md gives the commands."""
