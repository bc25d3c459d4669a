"""What `prepare` works out from the data, with one file for each finding."""
