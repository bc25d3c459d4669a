"""Update rules. A learner sees batches, never an environment or a logger."""
