"""One thin script per DVC stage: read params, load, call, save."""

import sys

# First of all, so that the settings of `pipeline.runtime` precede the import of torch.
from pipeline.runtime.driver.fork_server import hand_over
from pipeline.runtime.driver.process import collect_garbage_rarely

collect_garbage_rarely()
# Ctrl-C during the imports needs no traceback either.
sys.excepthook = lambda kind, *rest: (
    None if kind is KeyboardInterrupt else sys.__excepthook__(kind, *rest)
)
hand_over()
