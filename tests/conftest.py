import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Torch and the project are imported in fixtures, or the workers would wait for pytest to do it.
SLOW_FILES = {"cluster", "dvc", "servers", "stored_files", "sweeps", "train"}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    # Inherited, these would send a test's results to the project or server that they name.
    for name in [
        n for n in os.environ if n.startswith(("DVC_", "UNDERSTUDY_")) or n == "MLFLOW_TRACKING_URI"
    ]:
        del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(
        DVC_NO_ANALYTICS="1", ORT_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true"
    )
    gc.set_threshold(200_000)  # As the stages do, which halves the time that the imports take.
    os.environ["OMP_NUM_THREADS"] = "1"  # The other core belongs to the other worker.


def pytest_collection_modifyitems(items):
    # A slow file that started late would leave the other workers idle at the end.
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOW_FILES)


@pytest.fixture(scope="module", autouse=True)
def _keep_opengl_for_other_files():
    """Loading an extra turns it off for good, and so for any later test that films."""
    given = os.environ.get("MUJOCO_GL")
    yield
    if given is None:
        os.environ.pop("MUJOCO_GL", None)
    else:
        os.environ["MUJOCO_GL"] = given


@pytest.fixture(autouse=True)
def _one_thread():
    """A stage that ran in this process may have asked for more."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _short_probes(monkeypatch):
    """The networks that decide on a history would train longer than a tiny run does."""
    monkeypatch.setattr("pipeline.dynamics.identification._PROBE_STEPS", 10)


@pytest.fixture(autouse=True)
def _blank_pictures(request, monkeypatch):
    from tests.projects import leave_pictures_blank

    if not request.node.get_closest_marker("renders"):
        leave_pictures_blank(monkeypatch)


@pytest.fixture
def generator():
    import torch

    return torch.Generator().manual_seed(0)


@pytest.fixture
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("other people's data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A tiny project after a whole run. Tests that change it take a copy."""
    from tests.projects import EVERY_STAGE, make_project, run_here

    project = make_project(tmp_path_factory.mktemp("finished"))
    run_here(project, *EVERY_STAGE)
    return project


def pytest_collection_finish():
    gc.freeze()
