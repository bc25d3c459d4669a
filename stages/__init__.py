"""One thin script per DVC stage: read params, load, call, save."""

import atexit
import gc
import sys

# First of all, so that its settings precede the import of torch.
import pipeline.runtime  # noqa: F401

# Importing torch and MLflow makes a million lasting objects; looking through them takes seconds.
gc.set_threshold(200_000)
atexit.register(gc.freeze)
# Ctrl-C during those imports needs no traceback either.
sys.excepthook = lambda kind, *rest: (
    None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
)
