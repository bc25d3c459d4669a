"""Planning in a copy of the true simulator, through one run without resets."""
