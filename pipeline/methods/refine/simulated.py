"""Run a plan's trials in a simulator, or in the user's Gymnasium wrapper of their machine."""

from dataclasses import replace

from ...core.errors import UnderstudyError
from ...core.seeds import derive_seed
from ...core.task import Task
from ...core.types import Transitions
from ...envs.config import SystemConfig
from ...envs.play import play
from ...envs.tasks import named_task
from ...nets.stored_actors import read_actor
from .evidence import plan
from .files import Round
from .rounds import task_of


def _simulator(parent: Round, name: str | None) -> Task:
    params, task = parent.record()["params"], task_of(parent)
    system = SystemConfig.model_validate(params["system"])
    if name:
        system = system.model_copy(update={"simulator": True})
    real = named_task(name or params["task"], system, task.observation_parts)
    if not real or not real.has_simulator:
        raise UnderstudyError(
            "this run has no simulator. Give the trials' recordings, or name one with --task"
        )
    own, wanted = ((x.observation_size, x.action_size) for x in (real, task))
    if own != wanted:
        raise UnderstudyError(
            f"{real.name} has {own[0]} observation and {own[1]} action columns, "
            f"but the policy has {wanted[0]} and {wanted[1]}"
        )
    horizon = real.horizon or task.horizon
    return replace(real, window=task.window, centring=task.centring, horizon=horizon)


def simulated_trials(parent: Round, episodes: int, name: str | None = None) -> list[Transitions]:
    """Run the planned trials one at a time, since there is only one machine. Drop their rewards."""
    record, task = parent.record(), _simulator(parent, name)
    seed, found = record["params"]["seed"], []
    for policy, (count, _) in plan(record, episodes).items():
        net = read_actor(parent.candidate(policy))
        for number in range(count):
            stream = f"trials/{record['number']}/{policy}/{number}"
            (steps,) = play(task, net, 1, derive_seed(seed, stream), sampled=False)
            # As in a recording, the first steps only fill the window.
            first = min(task.state_layout.steps, len(steps) - 1)
            found.append(Transitions.concatenate([steps])[first:])
    return found
