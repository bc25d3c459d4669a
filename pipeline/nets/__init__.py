"""Networks, their stored form and the supervised fit loop."""
