"""One round: judge the trials, teach them to the model, and optimise the policy further."""

from dataclasses import asdict

from ...core.files import copy_file, write_record
from ...core.types import Transitions
from ...core.verdict import Verdict
from ...datasets.store import read_batch, write_tensors
from ...dynamics.config import EnsembleConfig
from ...dynamics.coverage import disagreements, negligible, threshold_at
from ...dynamics.errors import replayed_errors
from ...dynamics.stored_ensembles import read_ensemble
from ...dynamics.training import train_ensemble
from ...nets.stored_actors import read_actor
from ...offline.shadow.commands import policies_behind
from ..milo.imagination import Imagination
from ..stage import Stage
from .config import RefineConfig
from .evidence import best_start, comparison
from .files import Round
from .improvement import Improvement
from .measures import measures_in, read_world
from .verdict import judge, metrics

_THRESHOLD_ROWS, _BATCH_SIZE = 20_000, 512
# Imagined steps get these multiples of the model's running mean error and of its single errors.
_DRIFT, _NOISE = 1.5, 0.5


def _teach_model(
    stage: Stage, world: Imagination, trials: Transitions, config: RefineConfig
) -> None:
    """Train the model on the trials too, without the holdout, which would favour the old model."""
    usual = stage.config("ensemble", EnsembleConfig)
    held_out, model = world.model.config.get("held_out", 0), world.model.reunited()
    changes = {
        "steps": config.model_steps,
        "batch_size": _BATCH_SIZE,
        "learning_rate": config.learning_rate,
        "members": world.model.members,
    }
    training = train_ensemble(
        model,
        world.offline,
        None,
        usual.model_copy(update=changes),
        stage.generator(f"batches/{len(trials)}"),
        world.expert.whole_steps(),
        (trials, config.trial_share),
    )
    stage.train("ensemble", training, config.model_steps)
    world.model = model.hold_out(held_out)
    sample = world.logged_sample(_THRESHOLD_ROWS)
    world.threshold = threshold_at(
        disagreements(world.model, sample),
        stage.settings["threshold"]["quantile"],
        max(negligible(world.model, sample), world.threshold * world.has_aims),
    )


def refine_round(stage: Stage) -> None:
    config, seed = stage.config("refine", RefineConfig), stage.settings["seed"]
    this = Round(stage.root, stage.settings["round"])
    parent = this.other(stage.settings["parent"])
    record, world = parent.record(), read_world(stage.settings, stage.device, stage.root)
    # Real episodes are measured in the offline run's model, so that all rounds compare.
    measures = measures_in(world, seed, stage.root)
    trials = new = read_batch(this.new_trials, Transitions, stage.device)
    if record["number"]:
        world.model = read_ensemble(parent.outputs.ensemble, stage.device)
        known = read_batch(parent.trials, Transitions, stage.device)
        trials = Transitions.concatenate([known, new])
    policies = {x: read_actor(parent.candidate(x), stage.device) for x in record["expected"]}

    record["number"] += 1
    names = policies_behind(new, policies, world.problem.task)
    for name, episode in zip(names, new.episodes(), strict=True):
        record["episodes"].append(
            {"round": record["number"], "policy": name, **measures.of(episode)}
        )
    rows, figures = measures.figures(trials)  # Earlier releases stored none, so all are measured.
    for entry, own in zip(record["episodes"], figures, strict=True):
        entry["figures"] = own

    # Errors are measured before the model learns these trials, as the next policy will be new too.
    generator = stage.generator(f"errors/{len(trials)}")
    errors = replayed_errors(world.model, new, _DRIFT, _NOISE, generator)
    _teach_model(stage, world, trials, config)
    improvement = Improvement(stage, world, trials, errors, config.iterations)
    improved = improvement.improved(policies[best_start(record)])
    newest = f"round_{record['number']}"
    record["expected"][newest] = measures_in(world, seed, stage.root).expected(improved)
    record |= {"threshold": world.threshold, "newest": newest, "rows": rows}
    record["logged"] = measures.logged()

    earlier = Verdict.beside(parent.outputs.policy)
    verdict = judge(record, earlier.level if earlier else None)
    compared = comparison(record)._asdict()
    record |= {"comparison": compared, "delivered": verdict.delivered, "parent": parent.name}

    for name in policies:
        copy_file(parent.candidate(name), this.candidate(name))
    improved.save(this.candidate(newest))
    copy_file(this.candidate(verdict.delivered), this.outputs.policy)
    verdict.save_beside(this.outputs.policy)
    world.model.save(this.outputs.ensemble)
    write_tensors(this.trials, trials)
    stage.write_metrics(
        this.outputs.metrics, metrics(record) | {"comparison": compared, "verdict": asdict(verdict)}
    )
    write_record(this.record_file, record)
