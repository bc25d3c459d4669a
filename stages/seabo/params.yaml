# SEABO; docs/explanation/seabo.md. params.yaml gives the task and the data, as for the main pipeline.
# `auto` takes the default in brackets. docs/reference/parameters.md has more keys.

learners: []                # [iql] runs it

iql:
  updates: auto             # [20000]
  expectile: 0.7            # tau; 0.5 values the logged controller, and nearer 1 its best actions
  inverse_temperature: 3.0  # beta; 0 is plain cloning

evaluation:
  episodes: 50
