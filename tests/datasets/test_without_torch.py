"""Reading and describing data needs no torch, and its NumPy stand-ins agree with the originals."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from pipeline.core.centring import Centring
from tests.projects import ROOT

INSPECT = """
import sys, pipeline.datasets.sources
assert "numpy" not in sys.modules  # Every `dvc repro` imports that module.
import pipeline.cli.__main__ as cli
cli.app(["inspect", sys.argv[1]], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_inspecting_a_table_imports_no_slow_library_that_it_does_not_need(tmp_path):
    rows = "".join(f"{5_400_000 + x / 100},{100 + x / 8:.3f},{x % 3 / 4}\n" for x in range(60))
    (file := tmp_path / "log.csv").write_text(f"obs_0,obs_1,action\n{rows}")
    command = [sys.executable, "-c", INSPECT, file]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "Constant columns  none" in result.stdout
    loaded = set(result.stderr.split())
    assert "pyarrow" in loaded
    assert not loaded & {"pandas", "torch", "mlflow", "scipy", "gymnasium", "h5py"}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_are_centred_to_the_same_bits_as_tensors(dtype):
    centring = Centring(origin=(5_400_000.3, 0.0), unit=(1.0, 1e-7))
    rows = np.random.default_rng(0).normal(centring.origin, centring.unit, (1000, 2)).astype(dtype)
    expected = centring.centred(torch.from_numpy(rows)).numpy()
    assert centring.centred_array(rows).tobytes() == expected.tobytes()
