"""The explicit state of a training loop, which lets the stage driver stop and resume it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

import torch
from torch import nn

from .types import Metrics

T = TypeVar("T")


class Stateful:
    """`state_fields` names each attribute that training changes. `__init__` remakes the rest."""

    state_fields: ClassVar[tuple[str, ...]] = ()

    def capture(self) -> dict[str, Any]:
        """Return the state. Its tensors are not copied, so store them before training goes on."""
        return {name: _capture(getattr(self, name)) for name in self.state_fields}

    def restore(self, state: dict[str, Any], device: torch.device | str = "cpu") -> None:
        """Each tensor stays on the device that it was captured on, which may not be `device`."""
        for name in self.state_fields:
            setattr(self, name, _restore(getattr(self, name), state[name], device))


def _capture(value: Any) -> Any:
    if isinstance(value, Stateful):
        return value.capture()
    if isinstance(value, nn.Module | torch.optim.Optimizer):
        return value.state_dict()
    return value.get_state() if isinstance(value, torch.Generator) else value


def _rebuilt(stored: Any) -> Any:
    """Copy the dicts and lists, so that training cannot change the stored ones."""
    if isinstance(stored, dict):
        return {key: _rebuilt(value) for key, value in stored.items()}
    return [_rebuilt(value) for value in stored] if isinstance(stored, list) else stored


def _restore(current: Any, stored: Any, device: torch.device | str) -> Any:
    """Restore a value. Objects are changed in place, since several parts may share one."""
    if isinstance(current, Stateful):
        current.restore(stored, device)
    elif isinstance(current, nn.Module | torch.optim.Optimizer):
        current.load_state_dict(stored)
    elif isinstance(current, torch.Generator):
        current.set_state(stored)
    else:
        return _rebuilt(stored)
    return current


class Training(Stateful, ABC):
    """A loop that can be captured between any two steps. Iterating gives its reports."""

    @abstractmethod
    def steps(self) -> Iterator[Metrics]:
        """Go on from the current state to the end. A step with nothing to report yields {}."""

    @cached_property
    def _reports(self) -> Iterator[Metrics]:
        return filter(None, self.steps())

    def __iter__(self) -> Iterator[Metrics]:
        return self._reports

    def __next__(self) -> Metrics:
        return next(self._reports)


class Memo(Protocol):
    """Runs a piece of work, unless an interrupted stage has stored its result under this key."""

    def __call__(self, key: str, work: Callable[[], T], /) -> T: ...


def no_memo(key: str, work: Callable[[], T], /) -> T:
    return work()


# A driver runs a loop to its end, given its name and length. In a stage it also logs and resumes.
Driver = Callable[[str, Iterable[Metrics], int], object]


def run_through(label: str, loop: Iterable[Metrics], steps: int) -> list[Metrics]:
    return list(loop)
