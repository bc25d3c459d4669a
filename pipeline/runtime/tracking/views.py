"""The comparison table that a link opens. A browser test guards its undocumented format."""

import json
from collections.abc import Container, Sequence

from mlflow import MlflowClient

from ...evaluation.direction import direction
from ...evaluation.groups import Experiment, swept_keys
from ...evaluation.labels import POLICIES
from ...methods.registry import main_metric
from .store import AS_MODEL_TRAINING
from .store_location import VIEW
from .stored_rows import experiment_of

_MAX_PARAMS, _RECENT_ROWS = 6, 200
_TRIAL_SCORE = "refined.trial_score"


def result_metric(known: Container[str]) -> str | None:
    """Choose the metric that ranks a row: its method's main one, or else its score in trials."""
    return next((x for x in (main_metric(known), _TRIAL_SCORE) if x in known), None)


def result_metrics(rows: Sequence[Container[str]]) -> list[str]:
    """List the metrics by which these rows are ranked, the main one first."""
    found = {metric for row in rows if (metric := result_metric(row))}
    return sorted(found, key=lambda metric: (metric != result_metric(found), metric))


def _view(rows: Sequence[Experiment]) -> dict[str, object]:
    """A laptop shows about five columns, so results and swept params precede all else."""
    results = result_metrics([row.metrics for row in rows]) or [main_metric(())]
    swept = swept_keys([row.params for row in rows])
    mixed = [key for key in ("method", "task") if len({row.params.get(key) for row in rows}) > 1]
    cloning = [x.removesuffix("milo") + name for x in results for name in POLICIES[1:]]
    known = {key for row in rows for key in row.metrics}
    columns = [
        *(("metrics", x) for x in results),
        *(("params", x) for x in swept[:2]),
        *[("tags", "verdict.level")] * any(row.verdict for row in rows),
        *(("params", x) for x in (*mixed, "seed", *swept[2:_MAX_PARAMS], "task")),
        *(("metrics", x) for x in ("env_steps", "refined.real_steps", *cloning) if x in known),
    ]
    selected = {f"{kind}.`{key}`": 50 + 6 * len(key) for kind, key in columns}
    # These stay at the left, whatever the order: the check boxes, the name and the date.
    widths = {"0": 85, "attributes.`Run Name`": 250, "runDateAndNestInfo": 150} | selected
    return {
        "selectedColumns": list(selected),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"metrics.`{results[0]}`",
        "orderByAsc": direction(results[0]) == "lower",
    }


def save_view(client: MlflowClient, experiment_id: str) -> None:
    rows = [experiment_of(x) for x in client.search_runs([experiment_id], max_results=_RECENT_ROWS)]
    tags = AS_MODEL_TRAINING | {f"mlflow.sharedViewState.{VIEW}": json.dumps(_view(rows))}
    for key, value in tags.items():
        client.set_experiment_tag(experiment_id, key, value)
