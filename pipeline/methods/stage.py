"""What a recipe is handed. The driver in `runtime` provides it, under DVC and in Python alike."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..core.config import Config
from ..project import layout
from ..project.layout import Outputs

if TYPE_CHECKING:
    import torch

    from ..core.types import Metrics
    from ..datasets.episodes import Episodes

C = TypeVar("C", bound=Config)
T = TypeVar("T")


@dataclass(frozen=True)
class Inputs:
    teachers: Path = layout.TEACHERS
    # For the role `offline` or `expert`, data that is read already replaces its path in params.
    in_memory: Mapping[str, "Episodes"] = field(default_factory=dict)


class Stage(Protocol):
    settings: Mapping[str, Any]
    inputs: Inputs
    outputs: Outputs
    root: Path  # The paths in `layout` are relative to this.
    folder: Path | None  # Its files survive an interruption.
    threads: int
    device: "torch.device"

    def config(self, section: str, kind: type[C]) -> C: ...

    def seed(self, purpose: str) -> int: ...

    def generator(self, purpose: str) -> "torch.Generator": ...

    def weights_generator(self, purpose: str) -> "torch.Generator": ...

    def remember(self, key: str, work: Callable[[], T], /) -> T: ...

    def follow(self, label: str, progress: Iterable["Metrics"], steps: int) -> list["Metrics"]: ...

    def train(self, label: str, progress: Iterable["Metrics"], steps: int) -> None: ...

    def log(self, metrics: Mapping[str, object]) -> None: ...

    def write_metrics(self, path: Path, metrics: Mapping[str, object]) -> None: ...
