"""Shadow mode: set a policy and its model against recordings that neither has seen."""
