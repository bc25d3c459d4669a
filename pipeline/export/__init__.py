"""One description of a guarded policy, and a file for each target that it is written for."""
