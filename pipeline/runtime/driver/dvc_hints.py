"""Keep DVC's advice on git and on its own commands out of a run that ends with our summary."""

import io
import logging
import sys


def hide_dvc_hints() -> None:
    """Call this in DVC's process before it starts. Its errors, warnings and stages still show."""
    sys.stdout = io.StringIO()  # Its stages write to the real one.
    stages = logging.StreamHandler()
    stages.addFilter(lambda record: record.getMessage().startswith(("Running stage", "Stage '")))
    logging.getLogger("dvc.stage").addHandler(stages)
    logging.getLogger("dvc.progress").setLevel(logging.CRITICAL)  # This hides its indexing bars.
    # Before the first stage, it warns of each output that no run has made yet.
    logging.getLogger("dvc_data.index.checkout").addFilter(
        lambda record: "No file hash info" not in record.getMessage()
    )
