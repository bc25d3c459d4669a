"""The model and a controller as linear systems of python-control, and their loop's margins."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor

from ..core.errors import UnderstudyError
from ..core.extras import import_installed
from ..core.names import find_columns
from ..core.types import thinned
from ..nets.actor import Actor
from .controllers import Memory, UsersController
from .plant import Plant

control: Any = import_installed("control")  # Many projects have a control.py of their own.
# It maps a state and an input to the next state and an output.
Update = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
_ROWS, _NEIGHBOURS, _PULL = 20_000, 50, 1e-3
_SETTLING_STEPS, _AT_REST = 1000, 0.02  # The second is a share of a typical step's change.
_FREQUENCIES = 600


def _resting_state(plant: Plant, observations: Tensor, actions: Tensor) -> Tensor:
    """Build the state of a model that has had these observations and commands for long."""
    step = plant.step
    history, states = step.model.history, step.window.first(observations, actions)
    past = history.unknown(observations)
    for _ in range(history.steps):
        past = history.after(past, 0 * observations, actions)
    return step.remembered(states, past, actions)


def _motion(plant: Plant, observations: Tensor, actions: Tensor) -> Tensor:
    """Predict each column's change after a rest here, as a share of a typical one in the logs."""
    state = _resting_state(plant, observations, actions)
    changes = plant.step.changes(*plant.step.recall(observations, state), actions)[0]
    return changes / plant.typical_changes.clamp(min=1e-12)


@torch.no_grad()
def operating_point(plant: Plant, at: Mapping[str, float]) -> tuple[Tensor, Tensor, bool]:
    """Solve for the columns that `at` lacks, so that the model rests.

    It returns (1, O) observations, (1, A) commands, and whether the model does rest there.
    A set-point and the column that follows it take each other's value. Any other input is as in
    the nearest logged steps.
    """
    task, columns, size = plant.task, plant.columns, plant.task.observation_size
    if task.is_discrete:
        raise UnderstudyError("a model with discrete actions has no linearisation")
    names = dict.fromkeys(columns.names, 1)
    given = {
        column: float(x)
        for name, x in at.items()
        for column in find_columns([name], names, len(names), "at")
    }
    if not all(map(math.isfinite, given.values())):
        raise UnderstudyError(f"at: every value must be finite; got {dict(at)}")
    logs = thinned(plant.problem.logs, _ROWS)
    observations = task.state_layout.observations(logs.observations.double())
    rows = torch.cat([plant.restored(observations), logs.actions], 1)
    spreads, middle = rows.std(0).clamp(min=1e-12), rows.median(0).values
    takes_goal = not given
    for name, aim in plant.problem.goal.track.items():
        column, target = columns.resolved(name, aim, "track")
        if not isinstance(target, int):
            given |= {column: target} if takes_goal else {}
        elif takes_goal or column in given or target in given:
            level = given.get(column, given.get(target, float(middle[target])))
            given = {column: level, target: level} | given
    fixed = list(given)
    middle[fixed] = middle.new_tensor([*given.values()])
    distances = ((rows - middle) / spreads)[:, fixed or slice(None)].norm(dim=1)
    point = rows[distances.argsort()[:_NEIGHBOURS]].median(0).values
    point[fixed] = middle[fixed]
    free = [x for x in range(len(point)) if x not in (*fixed, *task.state_layout.inputs)]

    def moved(shifts: Any) -> tuple[Tensor, Tensor]:
        values = point.clone()
        values[free] += torch.from_numpy(shifts) * spreads[free]
        commands = values[None, size:].clamp(*(x.double() for x in task.action_bounds()))
        return plant.centred(values[None, :size]), commands

    def motion(shifts: Any) -> Tensor:
        return _motion(plant, *moved(shifts))

    shifts = np.zeros(len(free))
    if free:  # Of many resting points, the pull picks the nearest.
        shifts = least_squares(lambda x: np.append(motion(x), _PULL * x), shifts, max_nfev=50).x
    return *moved(shifts), bool(motion(shifts).abs().max() < _AT_REST)


def _linearised(update: Update, state: Tensor, inputs: Tensor, period: float) -> Any:
    """Linearise `update` at this point, and drop the states that never reach an output."""

    def part(index: int) -> Callable[..., Any]:
        return lambda _, x, u, __: update(torch.tensor(x), torch.tensor(u))[index].numpy()

    sizes = {"states": len(state), "inputs": len(inputs), "outputs": len(update(state, inputs)[1])}
    system = control.nlsys(part(0), part(1), dt=period, **sizes)
    a, b, c, d = control.ssdata(system.linearize(state.numpy(), inputs.numpy()))
    is_read = c.any(0)
    while ((more := is_read | a[is_read].any(0)) != is_read).any():
        is_read = more
    return control.ss(a[is_read][:, is_read], b[is_read], c[:, is_read], d, period)


@torch.no_grad()
def linear_plant(plant: Plant, observations: Tensor, actions: Tensor) -> Any:
    """Linearise the model in the user's units, from the commands and then the input columns."""
    step, window, columns = plant.step, plant.task.state_layout, plant.columns
    predicted, inputs, units = window.predicted, list(window.inputs), columns.units
    resting = _resting_state(plant, observations, actions)[0]

    def update(state: Tensor, given: Tensor) -> tuple[Tensor, Tensor]:
        outputs, kept = state[: len(predicted)], state[len(predicted) :]
        now = observations.clone()
        now[0, predicted] += outputs
        now[0, inputs] += given[window.action_size :]
        commands = actions + given[: window.action_size]
        later, kept = step(now, commands, torch.cat([resting[:1], resting[1:] + kept])[None])
        # These are distances from the operating point, so an angle may rest where it wraps.
        moved = window.change(observations, later)[0, predicted]
        return torch.cat([moved, kept[0, 1:] - resting[1:]]), outputs

    state, given = (
        torch.zeros(n).double()
        for n in (len(predicted) + step.memory - 1, window.action_size + len(inputs))
    )
    a, b, c, d = control.ssdata(_linearised(update, state, given, plant.task.period or 1))
    b = b / np.append(np.ones(window.action_size), units[inputs])
    commands = range(window.observation_size, len(columns.names))
    # The library reads a dot as the end of a system's name.
    labels = [
        [columns.short(x).replace(".", "_") for x in own]
        for own in ([*commands, *inputs], predicted)
    ]
    c = c * units[predicted, None].numpy()
    return control.ss(a, b, c, d, plant.task.period or 1, inputs=labels[0], outputs=labels[1])


class _PolicyLaw:
    """A policy that can be linearised. Its memory is a `ModelStep`'s state, and then its own."""

    def __init__(self, plant: Plant, actor: Actor):
        self._step, self._actor = plant.step, copy.deepcopy(actor).double()
        self.memory = torch.zeros(1, plant.step.memory + actor.memory).double()

    def command(self, observations: Tensor) -> Tensor:
        state, own = self.memory.split([self._step.memory, self._actor.memory], -1)
        states, past = self._step.recall(observations, state)
        commands, own = self._actor.respond(states, own if self._actor.memory else None)
        commands = self._step.window.limited(states, commands)
        self.memory = torch.cat([self._step.remembered(states, past, commands), own], -1)
        return commands

    def numbers(self) -> Tensor:
        return self.memory[0].clone()

    def set_numbers(self, numbers: Tensor) -> None:
        self.memory = numbers[None]


class _UsersLaw:
    """A user's controller that can be linearised. The floats in its memory are its state."""

    def __init__(self, controller: UsersController):
        self._controller, self.memory = controller, Memory()

    def command(self, observations: Tensor) -> Tensor:
        return self._controller.commands(observations, [self.memory])

    def _entries(self) -> dict[Any, Any]:
        for key, x in self.memory.items():
            if np.asarray(x).dtype == object and x is not None:
                raise UnderstudyError(
                    f"the controller's memory holds a {type(x).__name__} under {key!r}. "
                    "To be linearised, it must hold numbers or arrays"
                )
        return {key: x for key, x in self.memory.items() if np.asarray(x).dtype.kind == "f"}

    def numbers(self) -> Tensor:
        return torch.tensor(np.concatenate([[], *map(np.ravel, self._entries().values())]))

    def set_numbers(self, numbers: Tensor) -> None:
        entries = self._entries()
        parts = numbers.split([np.size(x) for x in entries.values()]) if entries else ()
        for (key, old), part in zip(entries.items(), parts, strict=True):
            values = part.numpy().reshape(np.shape(old)).copy()
            self.memory[key] = values if isinstance(old, np.ndarray) else values.tolist()
            if hasattr(old, "maxlen"):
                self.memory[key] = type(old)(self.memory[key], old.maxlen)


@torch.no_grad()
def open_loop(
    plant: Plant, controller: Actor | UsersController, observations: Tensor, actions: Tensor
) -> Any:
    """Linearise the loop, broken at the commands and signed for negative feedback.

    It is taken where the closed loop settles from this point. If it never does, it is taken here.
    """
    is_policy = isinstance(controller, Actor)
    law: Any = _PolicyLaw(plant, controller) if is_policy else _UsersLaw(controller)  # type: ignore[arg-type]
    law.command(observations)
    start = observations, actions, copy.deepcopy(law.memory)
    state = _resting_state(plant, observations, actions)
    for _ in range(_SETTLING_STEPS):
        before, actions = observations, law.command(observations)
        observations, state = plant.step(observations, actions, state)
    low, high = plant.limits
    is_inside = ((before > low) & (before < high)) | (low == high)
    if not is_inside.all() or _motion(plant, observations, actions).abs().max() > _AT_REST:
        observations, actions, law.memory = start
    predicted, settled = plant.task.state_layout.predicted, copy.deepcopy(law.memory)

    def update(numbers: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
        now, law.memory = observations.clone(), copy.deepcopy(settled)
        now[0, predicted] += outputs
        law.set_numbers(numbers[:-1])
        commands = law.command(now)[0]
        # The further state is for the library, which cannot linearise a system without any.
        return torch.cat([law.numbers(), numbers[-1:]]), commands

    numbers, outputs = torch.cat([law.numbers(), torch.zeros(1)]), torch.zeros(len(predicted))
    feedback = _linearised(update, numbers, outputs.double(), plant.task.period or 1)
    forward = linear_plant(plant, observations, actions)[:, : actions.shape[1]]
    return -feedback * np.diag(1 / plant.columns.units[predicted].numpy()) * forward


def loop_margins(loop: Any) -> list[dict[str, Any]]:
    """Find each command's margins with the other loops closed. An unstable loop has none."""
    size = loop.ninputs
    # A counter in a controller's memory has a pole at 1, which no signal reaches.
    if (np.abs(control.feedback(loop, np.eye(size)).poles()) > 1 + 1e-6).any():
        return [{"stable": False}] * size
    angles = np.pi * np.append(1e-8, np.geomspace(1e-5, 1, _FREQUENCIES))
    responses = loop(np.exp(1j * angles), squeeze=False).transpose(2, 0, 1)
    sensitivities = np.linalg.inv(np.eye(size) + responses).diagonal(axis1=1, axis2=2)
    found = []
    for response in (1 / sensitivities - 1).T:
        data = control.frd(response[1:], angles[1:] / loop.dt, smooth=True)
        gains, phases, _, _, crossings, _ = control.stability_margins(data, returnall=True)
        # A response is real at the two ends, where the library looks for no crossing.
        ends = [-1 / x.real for x in response[[0, -1]] if abs(x.imag) < -1e-3 * x.real]
        gains, lags = np.append(gains, ends), np.radians(np.mod(phases, 360))
        found.append(
            {
                "stable": True,
                "lowest gain": gains[gains < 1].max(initial=0),
                "highest gain": gains[gains > 1].min(initial=np.inf),
                "phase [deg]": np.abs(phases).min(initial=np.inf),
                "delay": (lags / crossings).min(initial=np.inf),
            }
        )
    return found
