"""The stage of a round of real trials."""
