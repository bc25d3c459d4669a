"""MLflow: the stages' live runs, and one row for each experiment."""
