"""Long runs and timings. docs/explanation/benchmarks/offline.md gives the commands."""
