"""Reading, checking and preparing data. Only this package imports h5py.

`load.py` is the way in. `sources.py` finds the files, `formats/` opens each, `assembly/` makes
`Episodes` of what it holds, `timing/` puts those on one period, and `join.py` joins them.
"""
