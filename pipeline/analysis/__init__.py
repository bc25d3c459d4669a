"""What an engineer does with a learned model: free runs, linear analysis and experiments."""
