"""Real returns, scores and figures."""
