"""Turn params files and KEY=VALUE changes into each stage's settings."""
