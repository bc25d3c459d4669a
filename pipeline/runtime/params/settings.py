"""Each stage's share of the effective params, as a file that DVC hashes.

A stage thus reruns exactly when a value that it reads or a module that it imports changes, whether
the value comes from a params file, a preset or a default.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from ...core.files import write_record
from ...methods.registry import find_method
from ...methods.spec import Method, Shares
from ...methods.stage import Inputs
from .resolver import Files, resolve
from .source_digests import with_sources


@dataclass(frozen=True)
class MethodRun:
    """This is one learner of a method, ready to start."""

    method: Method
    learner: str
    shares: Shares
    stages: tuple[str, ...]

    def write_settings(self, root: Path = Path()) -> None:
        for name, share in self.shares.items():
            write_record(root / self.method.outputs(self.learner).settings / f"{name}.json", share)


def runs_of(
    method: Method, files: Files, inputs: Inputs | None = None, scripts: bool = True
) -> list[MethodRun]:
    """Without `scripts`, the recipes are called from Python, and no dvc.yaml is read."""
    return [
        MethodRun(method, learner, with_sources(method, shares, scripts), tuple(method.stages))
        for learner, shares in resolve(method, files, inputs).items()
    ]


def with_upstream(
    method: Method, files: Files, inputs: Inputs | None = None, scripts: bool = True
) -> list[MethodRun]:
    """Return the method's runs, preceded by one of the main pipeline's stages that it builds on."""
    main = runs_of(find_method()[0], files, inputs, scripts) if method.upstream else []
    own = runs_of(method, files, inputs, scripts)
    return [*(replace(run, stages=method.upstream) for run in main), *own]
