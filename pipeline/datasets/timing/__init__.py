"""Time: clocks, one control period for all files, and signals at several rates."""
