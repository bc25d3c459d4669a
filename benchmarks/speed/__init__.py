"""How long a user waits, beside an earlier release and beside other tools."""
