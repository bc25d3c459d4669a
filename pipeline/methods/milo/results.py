"""The result of a run of the main pipeline, from its files."""

from typing import Any

from ...core.files import read_json, read_record
from ...core.scorecard import Scorecard, amount
from ...core.verdict import Verdict
from ...evaluation.table import result_table
from ...project import layout
from ...project.layout import Outputs
from ..common.adaptation import adapted
from ..common.results import data_tags, data_warnings
from ..spec import Results
from .settings import ADAPTED, STAGE_KEYS


def _timing(data: dict[str, Any]) -> str:
    history, period, found = data.get("history", {}), data["offline"].get("period"), []
    if period:
        found.append(f"A step takes {period:g} s.")
    if delay := history.get("delay"):
        seconds = f" ({amount(delay * period)} s)" if period else ""
        late = f"{delay} steps" if delay > 1 else "one step"
        found.append(f"An action shows after a delay of about {late}{seconds}.")
    if steps := history.get("steps"):
        last = f"{steps} steps" if steps > 1 else "step"
        found.append(f"The policy sees the last {last}, and averages over longer times.")
    return "\n" + " ".join(found) if found else ""


def results(outputs: Outputs) -> Results:
    params, root = read_record(outputs.settings / "all.json"), outputs.root
    for stage in ADAPTED:
        used = adapted(read_record(outputs.settings / f"{stage}.json"), root)
        params |= {key: used[key] for key in STAGE_KEYS[stage] if key in used}
    metrics, data = read_json(outputs.metrics), read_record(root / layout.DATA_SUMMARY)
    for name in ("ensemble", "coverage"):
        metrics |= read_json(outputs.reports / f"{name}.json")
    metrics |= data.get("labelling", {})
    if "delay" in data.get("history", {}):
        metrics["history"] = data["history"]

    is_real = "imagined" not in metrics
    episodes = f", {params['evaluate']['episodes']} evaluation episodes" if is_real else ""
    labels = " (model-labelled)" if "labelling" in data else ""
    pairs = f"{data['expert_pairs']:,} expert pairs" if data["expert_pairs"] else "no expert"
    aims = "".join(f"\n  It {line}." for line in metrics.get("aims", ()))
    aims = aims and f"\nThe policy was trained for these aims, which are in {layout.GOAL}:{aims}"
    text = (
        f"{params['task'] or 'Your system'}, seed {params['seed']}: "
        f"{data['offline']['transitions']:,} offline transitions, "
        f"{pairs}{labels}{episodes}{_timing(data)}{aims}\n\n"
        f"{result_table(metrics)}"
    )
    warnings = data_warnings(root)
    if warning := read_record(root / layout.THRESHOLD)["warning"]:
        warnings.append(warning)
    if is_real and metrics["score"]["milo"] is None:
        warnings.append(
            "scores need an expert return above the random one: set evaluate.expert_return"
        )
    tags = data_tags(root)
    if "scorecard" in metrics:
        text += f"\n\n{Scorecard(**metrics['scorecard'])}"
    if "verdict" in metrics:
        text += f"\n\n{(verdict := Verdict(**metrics['verdict']))}"
        tags |= verdict.tags()
    return Results(params, metrics, text, tags, warnings)
