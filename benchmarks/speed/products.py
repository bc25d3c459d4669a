"""How near training comes to bare matrix products, on one thread. Only products count as work."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline.core.threads import using_threads
from pipeline.core.types import Metrics
from pipeline.dynamics.training import train_ensemble
from pipeline.methods.common.prepared_task import load_task
from pipeline.methods.milo.imagination import Imagination
from pipeline.methods.params import Params
from pipeline.nets.precision import large_products
from pipeline.nets.stored_actors import read_actor
from pipeline.nets.tracking_policy import TrackingPolicy
from pipeline.offline.train import optimiser
from pipeline.project import layout
from pipeline.runtime.records.run import Run

_WIDTH, _REPEATS = 1024, 5
_PRODUCTS = {"mm", "bmm", "matmul", "addmm", "baddbmm"}


class _FlopCounter(TorchDispatchMode):
    """Torch's own counts no product that is added in place."""

    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func.overloadpacket.__name__.rstrip("_") in _PRODUCTS:
            self.total += 2 * result.numel() * args[-2].shape[-1]
        return result


def _rate(work: Callable[[], object]) -> float:
    """In FLOP/s, of the quickest repeat."""
    with (counter := _FlopCounter()):  # type: ignore[no-untyped-call]
        work()
    times = []
    for _ in range(_REPEATS):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return counter.total / min(times)


@using_threads(1)
def shares_of_the_limit(folder: Path) -> dict[str, float]:
    """For the problem of a finished run with aims. The limit is in GFLOP/s."""
    settings = Run.open(folder).card.results.params
    params, generator = Params.model_validate(settings), torch.Generator().manual_seed(0)
    world = Imagination.read(load_task(settings, "cpu", folder), settings, "cpu", folder)
    policy, model = read_actor(folder / layout.WARMSTART), world.model.reunited()
    assert isinstance(policy, TrackingPolicy)
    loops: dict[str, Iterator[Metrics]] = {
        "model": train_ensemble(model, world.offline, None, params.ensemble, generator),
        "policy": optimiser(
            world.problem, world.model, world.threshold, policy, params.optimize, generator
        ),
    }
    with large_products():
        limit = _rate(partial(torch.mm, *torch.ones(2, _WIDTH, _WIDTH)))
    shares = {name: _rate(partial(next, loop)) / limit for name, loop in loops.items()}
    return shares | {"limit": limit / 1e9}
