"""One thin script per DVC stage: read params, load, call, save."""
