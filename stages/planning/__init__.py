"""Planning in a copy of the true simulator, through one life without resets."""
