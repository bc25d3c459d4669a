"""Params, the stage driver and tracking. Only this package imports MLflow."""

import os

STARTED_BY = os.getppid()
CORES = "UNDERSTUDY_CORES"  # A cluster sets this to the number of cores that the experiment has.

# These are set here, before any import of MLflow, which imports ONNX Runtime in turn.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# MLflow's own retries would stall a stage for minutes when a server is away.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
