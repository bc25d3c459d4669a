"""From params files and KEY=VALUE changes to each stage's settings."""
