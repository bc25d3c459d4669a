"""How what a file holds becomes `Episodes`.

A format gives one of four things: arrays with a row for each step (`rows.py`), arrays for each
episode (`episodic.py`), a table of cells (`table.py`), or signals with clocks (`recording.py`).
"""
