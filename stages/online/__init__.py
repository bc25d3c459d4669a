"""Online learning on the real simulator, and graded data sets from it."""
