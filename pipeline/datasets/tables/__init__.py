"""Tables: CSV's dialects and cells, the names of columns, and the order of rows."""
