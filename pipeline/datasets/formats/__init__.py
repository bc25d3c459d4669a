"""One reader for each format of data files. `recognise.py` chooses among them."""
