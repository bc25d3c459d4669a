"""What the report page draws. It is measured here, so that editing the page reruns no model."""

import torch
from torch import Tensor

from ...core.files import read_record, write_record
from ...core.names import column_names
from ...core.types import Demonstrations, Transitions
from ...datasets.store import read_batch
from ...evaluation.traces import histograms, over_time, replayed
from ...nets.actor import Actor
from ...project import layout
from ..stage import Stage
from .imagination import Imagination

_DRAWN, _STEPS = 2, 200


def _expert_lines(stage: Stage, pairs: Demonstrations, steps: int) -> list[Tensor]:
    """Episodes; or the lowest and highest values, if there are only isolated pairs."""
    if (path := stage.root / layout.EXPERT_EPISODES).exists():  # Earlier releases' runs have none.
        shown = read_batch(path, Transitions, "cpu")
        if lines := [x.observations for x in shown.episodes() if len(x) > 1]:
            return lines
    return [x.expand(steps, -1) for x in pairs.observations.aminmax(dim=0)]


@torch.no_grad()
def write_traces(stage: Stage, world: Imagination, policy: Actor) -> None:
    task, summary = world.problem.task, read_record(stage.root / layout.DATA_SUMMARY)
    logs, expert, observed = world.offline, world.expert, task.state_layout.observations
    states = task.centring.labels(
        column_names(summary.get("observation_parts", {}), task.observation_size, "observation")
    )
    actions = column_names(summary.get("action_parts", {}), task.action_size, "action")

    episodes = [x[:_STEPS] for x in world.judge(stage.seed("traces")).play(policy).episodes()]
    imagined = Transitions.concatenate(episodes)
    drawn = [("policy", x.observations) for x in episodes[:_DRAWN]]
    lines = _expert_lines(stage, expert, max(len(x) for _, x in drawn)) if expert else []
    drawn += [("expert", x) for x in lines]

    sources: dict[str, Transitions | Demonstrations] = {
        "logs": logs,
        "expert": expert,
        "policy": imagined,
    }
    sections = {
        "predictions": over_time(states, replayed(world.model, world.problem.holdout)),
        "states": histograms(states, {k: observed(x.observations) for k, x in sources.items()}),
        "episodes": over_time(states, [(k, observed(x)) for k, x in drawn]),
        "actions": histograms(actions, {k: x.actions for k, x in sources.items()}),
    }
    write_record(stage.root / layout.TRACES, sections)
