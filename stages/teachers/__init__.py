"""The pipeline that trains the shipped teachers."""
