"""Imitation of states alone, on the simulator: BCO, ABCO and IUPE."""
