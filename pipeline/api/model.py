"""The learned model in the user's column names and units."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import torch
from torch import Tensor

from ..analysis.controllers import UsersController
from ..analysis.episode import Episode
from ..analysis.free_runs import Pieces, free_run, half_widths, held_out_errors, held_out_runs
from ..analysis.plant import Plant
from ..analysis.tables import actions_in, check_period, observations_in
from ..core.errors import UnderstudyError
from ..core.files import atomic_path
from ..core.references import reference_to, resolve
from ..core.scorecard import Scorecard, aligned, amount, title_of
from ..core.threads import using_threads
from ..methods.milo.plant import read_plant
from ..nets.actor import Actor
from ..offline.config import Goal
from ..offline.objectives.aims import completed
from ..offline.scoring import Scorer
from ..offline.simulator import greedy
from ..project import layout
from ..project.console import warn
from ..project.validation import validate
from .experiment import Experiment, experiment_for
from .policy import TrainedPolicy

Controller: TypeAlias = TrainedPolicy | Callable[..., Any]
_HORIZONS, _LONGEST_AWAITED = (1, 20), 30


class Model:
    """It predicts the mean of the ensemble's members. Printing it shows its held-out errors."""

    def __init__(self, plant: Plant):
        self._plant, task = plant, plant.task
        names, window = plant.columns.names, task.state_layout
        self.observation_names: list[str] = names[: task.observation_size]
        self.action_names: list[str] = names[task.observation_size :]
        self.input_names = [names[x] for x in window.inputs]  # The observations that are given.
        self.period: float | None = task.period  # The seconds that a step takes.
        self.delay: int | None = plant.delay  # The steps until a command shows, if the logs tell.
        averages = (x for x in window.averages if x <= _LONGEST_AWAITED)
        # This many rows fill its history, and most of its moving averages.
        self.warm_up: int = 1 + max(window.steps, plant.ensemble.history.steps, *averages)
        longest = int(plant.problem.holdout.steps_into_episode().max()) + 1
        self._short_warm_up = max(1, min(self.warm_up, longest // 4))

    @using_threads(1)
    def simulate(
        self, table: pd.DataFrame, warm_up: int | None = None, band: float | None = None
    ) -> pd.DataFrame:
        """Start from the first `warm_up` rows, and run free under the commands and inputs.

        Later observations are not read, and may be blank. With a `band` such as 0.9, the columns
        `NAME low` and `NAME high` enclose that share of the readings in held-out logs.
        """
        if not isinstance(table, pd.DataFrame):
            raise UnderstudyError(f"simulate takes a DataFrame, and got a {type(table).__name__}")
        plant, usual = self._plant, min(self.warm_up, len(table) // 2)
        warm_up = usual if warm_up is None else warm_up
        if not 0 < warm_up < len(table):
            raise UnderstudyError(f"warm_up: must be from 1 to {len(table) - 1}; got {warm_up}")
        if band is not None and not 0 < band < 1:
            raise UnderstudyError(f"band: must be between 0 and 1, such as 0.9; got {band}")
        check_period(table, self.period)
        recorded, labels = observations_in(table, plant.task)
        actions = actions_in(table, plant.task)
        labels, predicted = labels or self.observation_names, plant.step.window.predicted
        is_bad = ~torch.cat([recorded, actions], 1).isfinite()
        is_bad[warm_up:, predicted] = is_bad[-1, len(labels) :] = False
        for row, column in is_bad.nonzero()[:1].tolist():
            name = plant.columns.names[column]
            raise UnderstudyError(f"the table has no usable {name} at index {table.index[row]}")
        observations = plant.step.window.wrapped(plant.centred(recorded.nan_to_num()))[:, None]
        run = free_run(plant.step, observations, actions[:, None], warm_up)
        values = plant.restored(run[:, 0])
        for column, turn, _ in plant.step.window.angles:
            values[:, column] = _wrapped_like(values[:, column], recorded[:, column], turn)
        result = pd.DataFrame(values.numpy(), table.index, labels)
        if band:
            pieces = Pieces(observations, actions[:, None], ~is_bad[:, :1])
            widths = half_widths(plant, pieces, run, warm_up, band)[:, 0] * plant.columns.units
            for column in predicted:
                for side, sign in (("low", -1), ("high", 1)):
                    edge = values[:, column] + sign * widths[:, column]
                    result[f"{labels[column]} {side}"] = edge.numpy()
        return result

    @cached_property
    @using_threads(1)
    def errors(self) -> pd.DataFrame:
        """These are the root mean square errors of free runs on held-out logs, in users' units."""
        plant, found = self._plant, {}
        for steps, errors in held_out_errors(plant, self.warm_up, _HORIZONS).items():
            found[f"After {steps} step{'s' * (steps > 1)}"] = errors
        found["Whole runs"] = held_out_runs(plant, self._short_warm_up)[2]
        found["Spread in the logs"] = plant.problem.ranges.std(0)
        table = {key: (x * plant.columns.units).numpy() for key, x in found.items()}
        return pd.DataFrame(table, self.observation_names).drop(self.input_names)

    def as_env(self) -> Any:
        """Make a Gymnasium environment, whose reward is minus the cost of any aims."""
        from ..envs.learned import LearnedEnv  # Gymnasium is slow to import.

        plant = self._plant
        choices = plant.task.discrete_actions
        limits = plant.restored(plant.limits).numpy()
        return LearnedEnv(plant.task, limits, choices, partial(Episode, plant))

    def _point(self, at: Mapping[str, float] | None) -> tuple[Tensor, Tensor]:
        from ..analysis.linear import operating_point  # The control library is slow to import.

        given = {} if at is None else dict(at)
        observations, actions, is_at_rest = operating_point(self._plant, given)
        if not is_at_rest:
            warn("the model does not rest at this point with any command within the limits")
        return observations, actions

    @using_threads(1)
    def operating_point(self, at: Mapping[str, float] | None = None) -> pd.Series:
        """Find all observations and commands at which the model rests, given some of them."""
        observations, actions = self._point(at)
        values = torch.cat([self._plant.restored(observations), actions], 1)[0]
        return pd.Series(values.numpy(), self._plant.columns.names)

    @using_threads(1)
    def linearize(self, at: Mapping[str, float] | None = None) -> Any:
        """Return a discrete python-control `StateSpace`, in distances from `operating_point(at)`.

        Its inputs are the commands and then the input columns. Its outputs are the other columns.
        """
        from ..analysis.linear import linear_plant

        return linear_plant(self._plant, *self._point(at))

    def _controller(self, controller: Controller) -> Actor | UsersController:
        if not isinstance(controller, TrainedPolicy):
            return UsersController(controller, self._plant)
        net, task = controller._net, self._plant.task
        if (net.window, net.centring) != (task.state_layout, task.centring):
            raise UnderstudyError("this policy was trained on other logs. Use its own run's model")
        return net

    @using_threads(1)
    def loop(self, controller: Controller, at: Mapping[str, float] | None = None) -> Any:
        """Linearise the loop to a `StateSpace`, broken at the commands, for negative feedback."""
        from ..analysis.linear import open_loop

        return open_loop(self._plant, self._controller(controller), *self._point(at))

    def margins(
        self, controller: Controller, at: Mapping[str, float] | None = None
    ) -> pd.DataFrame:
        """Find for each command the gain factors and the further delay that the loop stands."""
        from ..analysis.linear import loop_margins

        table = pd.DataFrame(loop_margins(self.loop(controller, at)), self.action_names)
        return table.rename(columns={"delay": f"delay [{'s' if self.period else 'steps'}]"})

    @using_threads(1)
    def scorecard(self, controller: Controller, goal: Mapping[str, Any] | None = None) -> Scorecard:
        """Predict a controller's figures, as a run does. `goal` replaces the run's aims."""
        plant, problem = self._plant, self._plant.problem
        if goal is not None:
            function = goal.get("function")
            named = {"function": reference_to(function)} if callable(function) else {}
            aims = completed(validate(Goal, Path("goal"), goal, named), plant.task, problem.logs)
            problem = replace(
                problem, goal=aims, function=resolve(aims.function) if aims.function else None
            )
        scorer, own = Scorer(problem, plant.ensemble, plant.seed), self._controller(controller)
        if isinstance(own, Actor):
            return scorer.scorecard(greedy(own), own.memory)
        return scorer.scorecard(own.respond, 1)

    def compare(
        self, controllers: Mapping[str, Controller], goal: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Set their scorecards side by side, on the logs' starts and set-points."""
        table: dict[str, dict[str, float]] = {}
        for name, controller in controllers.items():
            rows = self.scorecard(controller, goal).rows.values()
            table["Logged (measured)"] = {title_of(x): x["logged"] for x in rows}
            table[name] = {title_of(x): x["policy"] for x in rows}
        return pd.DataFrame(table, dtype=float)

    @using_threads(1)
    def experiment(
        self, size: float | Mapping[str, float] | None = None, rows: int | None = None
    ) -> Experiment:
        """Plan what to record next, as offsets to add to the logged controller's commands.

        `size` is the largest offset, of all commands or by name. The default is a tenth of their
        range. `rows` is the number of steps to record.
        """
        return experiment_for(self._plant, size, rows)

    def save(self, path: Path | str) -> None:
        """Write safetensors for `load_model`. The prepared recordings are inside."""
        self._plant.save(Path(path))

    def export_onnx(self, path: Path | str) -> None:
        """Write one step, from `observations`, `actions` and `state` to the next ones."""
        from ..export.onnx_model import to_onnx

        with atomic_path(Path(path)) as partial_file:
            partial_file.write_bytes(to_onnx(self._plant).SerializeToString())

    def export_fmu(self, path: Path | str) -> None:
        """Write a unit that starts as the first log does. This needs a C compiler."""
        from ..export.description import columns
        from ..export.fmu import write_model_fmu
        from ..export.onnx_model import to_onnx

        plant, window = self._plant, self._plant.task.state_layout
        first = plant.restored(window.observations(plant.problem.logs.observations[0]))
        signals = columns(self.observation_names), self.action_names, first.tolist(), window.inputs
        write_model_fmu(Path(path), to_onnx(plant), *signals, self.period)

    @using_threads(1)
    def write_page(self, path: Path | str) -> None:
        """Write one HTML file, with free runs, errors, step responses and delays."""
        from ..report.model_page import write_model_page  # Matplotlib is slow to import.

        write_model_page(Path(path), self._plant, self._short_warm_up, self._error_table())

    def _error_table(self) -> list[list[str]]:
        rows = [
            [str(name), *map(amount, x.fillna(torch.inf))] for name, x in self.errors.iterrows()
        ]
        return [["Error on held-out logs", *self.errors], *rows]

    def __repr__(self) -> str:
        return aligned(self._error_table())


def _wrapped_like(angles: Tensor, recorded: Tensor, turn: float) -> Tensor:
    """Shift each angle by whole turns, to lie nearest to the table's latest reading."""
    known = torch.from_numpy(pd.Series(recorded.numpy()).ffill().to_numpy(copy=True))
    return angles - turn * ((angles - known) / turn).round()


def load_model(path: Path | str = "model/model.safetensors") -> Model:
    """Read what `understudy fit` or `Model.save` wrote, or the model in a run's folder."""
    path = Path(path)
    file = path / "model.safetensors" if path.is_dir() else path
    if file.exists() or not path.is_dir():
        return Model(Plant.load(file))
    if not (path / layout.ENSEMBLE).exists():
        raise UnderstudyError(f"{path}: there is no model in this folder")
    return Model(read_plant(path))
