"""Imitation of states alone, on the real simulator: BCO, ABCO and IUPE."""
