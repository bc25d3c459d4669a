"""The policy as an MLflow model. It is ONNX inside, so loading it needs none of our code."""

from pathlib import Path
from tempfile import TemporaryDirectory

from .runs import Run

MODEL_FOLDER = "policy"


def log_policy(run: Run, weights: Path) -> None:
    """Afterwards `mlflow.pyfunc.load_model("runs:/<run id>/policy")` runs it."""
    import mlflow.onnx

    from ...nets.onnx_export import to_onnx
    from ...nets.stored_actors import read_actor

    with TemporaryDirectory() as scratch:
        mlflow.onnx.save_model(
            to_onnx(read_actor(weights)),
            folder := Path(scratch, MODEL_FOLDER),
            # Listed, since MLflow would otherwise start another Python to find them out.
            pip_requirements=["onnx", "onnxruntime"],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        run.attach(folder)
