"""Online learning on a simulator's reward, and graded data sets from it."""
