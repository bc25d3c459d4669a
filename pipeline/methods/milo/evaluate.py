"""Measure the delivered policy and the baselines in the real simulator, or else in the model."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ...core.files import read_json, read_record
from ...core.task import Task
from ...envs.play import RandomPolicy, play_in_batches
from ...evaluation.config import EvaluateConfig
from ...evaluation.labels import LABELS, POLICIES
from ...evaluation.oracle import oracle_pick
from ...evaluation.returns import Returns, score
from ...nets.stored_actors import read_actor
from ...offline.checks import verdict_on
from ...offline.scoring import Scorer
from ...offline.simulator import greedy
from ...project import layout
from ...project.console import say, with_progress
from ...project.digests import file_digest
from ..common.prepared_task import task_prepared_for
from ..loops.checkpoints import saved_iterations
from ..stage import Stage
from .imagination import Imagination
from .traces import write_traces

_IMAGINED = "cost", "share_of_logs", "score", "likeness", "mmd", "falls", "uncertainty"


def _checkpoint_picks(
    stage: Stage, saved: Mapping[int, Path], returns: Callable[[Path, int], Returns]
) -> dict[str, int]:
    """Find the iterations of the delivered checkpoint, the last, and the best in the simulator."""
    config = stage.config("evaluate", EvaluateConfig)
    if not saved or not config.oracle_episodes:
        return {}
    digest = file_digest(stage.outputs.policy)
    delivered = [i for i, path in saved.items() if file_digest(path) == digest]
    picks = ({"milo": delivered[-1]} if delivered else {}) | {"milo_last": max(saved)}
    say("evaluate: looking for the checkpoint with the best real return, to report it")
    picks["milo_oracle"] = oracle_pick(
        saved,
        list(picks.values()),
        screen=lambda i: returns(saved[i], min(config.oracle_episodes, config.episodes)).mean,
        measure=lambda i: returns(saved[i], config.episodes).mean,
    )
    return picks


def _real_metrics(stage: Stage, task: Task, paths: Mapping[str, Path]) -> dict[str, Any]:
    """Play each policy in the simulator. Equal weights under two names are played only once."""
    config = stage.config("evaluate", EvaluateConfig)
    known: dict[str, Returns] = {}

    def measure(
        path: Path | None, episodes: int = config.episodes, sampled: bool = False
    ) -> Returns:
        if (key := f"{path and file_digest(path)}/{episodes}/{sampled}") not in known:
            policy, seed = read_actor(path) if path else RandomPolicy(task), stage.seed("starts")
            batches = play_in_batches(task, policy, episodes, seed, sampled, stage.threads)
            known[key] = Returns.measure(batches, stage.remember, key)
        return known[key]

    real, sampled = {}, {}
    for name, path in with_progress("evaluate", paths.items(), len(paths), "policy"):
        real[name] = measure(path)
        if config.sampled:
            sampled[name] = measure(path, min(config.sampled_episodes, config.episodes), True)
    saved = saved_iterations(stage.root / layout.CHECKPOINTS)
    picks = _checkpoint_picks(stage, saved, measure)
    real |= {name: measure(saved[iteration]) for name, iteration in picks.items()}
    random = measure(None, sampled=True).mean
    return {
        "return": {name: x.mean for name, x in real.items()} | {"random": random},
        "standard_error": {name: x.standard_error for name, x in real.items()},
        "length": {name: x.length for name, x in real.items()},
        "sampled_return": {name: x.mean for name, x in sampled.items()},
        "iteration": picks and {"milo": None} | picks,
    }


def _imagined_metrics(evidence: Mapping[str, Any]) -> dict[str, Any]:
    """Collect the model's figures for the delivered policy and the baselines."""
    candidates = evidence["candidates"] | {"milo": evidence["candidates"][evidence["delivered"]]}
    imagined = {
        key: {name: candidates[name][key] for name in POLICIES if name in candidates}
        for key in _IMAGINED
        if key in candidates["milo"]
    }
    unmeasured = "return", "standard_error", "length", "sampled_return"
    return {**{key: {} for key in unmeasured}, "imagined": imagined}


def _measured(scores: Mapping[str, float | None]) -> dict[str, float] | None:
    """Pick the scores that bear on the verdict. Logs without rewards count as random actions."""
    if (own := scores["milo"]) is None:
        return None
    clones = [x for name in POLICIES[1:] if (x := scores[name]) is not None]
    return {"policy": own, "logged": scores["offline"] or 0.0, "clone": max(clones, default=0.0)}


def evaluate(stage: Stage) -> None:
    task, config = task_prepared_for(stage), stage.config("evaluate", EvaluateConfig)
    paths = {name: stage.root / layout.policy_path(name) for name in POLICIES}
    paths = {name: x for name, x in paths.items() if x.exists()}
    policy = read_actor(stage.outputs.policy)
    evidence = read_record(stage.root / layout.EVIDENCE)
    metrics = (
        _real_metrics(stage, task, paths) if task.has_simulator else _imagined_metrics(evidence)
    )

    data, given = read_record(stage.root / layout.DATA_SUMMARY), config.expert_return
    returns = dict.fromkeys(LABELS) | metrics.pop("return")
    returns["offline"] = data["offline"]["mean_return"]
    returns["expert"] = data.get("expert", {}).get("mean_return") if given is None else given
    scores = {name: score(x, returns["random"], returns["expert"]) for name, x in returns.items()}
    coverage = read_json(stage.outputs.reports / "coverage.json")["coverage"]
    world = Imagination.read(task, stage.settings, "cpu", stage.root)
    scorer = Scorer(world.problem, world.model, stage.seed("scorecard"))
    card = scorer.scorecard(respond := greedy(policy), policy.memory)
    verdict = verdict_on(evidence | coverage, card, _measured(scores))
    verdict.save_beside(stage.outputs.policy)
    metrics |= {"verdict": asdict(verdict), "aims": evidence["aims"], "scorecard": asdict(card)}
    write_traces(stage, scorer, policy, respond)
    stage.write_metrics(stage.outputs.metrics, {"score": scores, "return": returns, **metrics})
