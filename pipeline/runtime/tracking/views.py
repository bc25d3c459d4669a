"""The comparison table that a link opens. A browser test guards its undocumented format."""

import json

from mlflow import MlflowClient

from ...evaluation.groups import varying_keys
from ...evaluation.labels import ONLINE_METRIC, POLICIES
from ...methods.registry import main_metric
from .store_location import VIEW

_MAX_PARAMS, _RECENT_ROWS = 6, 200


def save_view(client: MlflowClient, experiment_id: str) -> None:
    """Scores, then the params in which recent rows differ, sorted by MILO's score."""
    rows = [run.data for run in client.search_runs([experiment_id], max_results=_RECENT_ROWS)]
    differing = varying_keys([row.params for row in rows])
    params = list(dict.fromkeys(["task", "seed", *differing]))[:_MAX_PARAMS]
    known = {key for row in rows for key in row.metrics}
    main = main_metric(known)
    metrics = [] if main == ONLINE_METRIC else [main.removesuffix("milo") + x for x in POLICIES]
    if ONLINE_METRIC in known:
        metrics += [ONLINE_METRIC, "env_steps"]
        params = list(dict.fromkeys(["method", *params]))
    metrics += [x for x in ("refined.trial_score", "refined.real_steps") if x in known]
    columns = [f"metrics.`{x}`" for x in metrics] + [f"params.`{x}`" for x in params]
    columns += ["tags.`verdict.level`"] * any("verdict.level" in row.tags for row in rows)
    state = {
        "selectedColumns": columns,
        "orderByKey": f"metrics.`{metrics[0]}`",
        "orderByAsc": main.startswith("imagined."),
    }
    client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{VIEW}", json.dumps(state))
    # Otherwise its pages take it for one of generative AI, and show traces instead of runs.
    client.set_experiment_tag(experiment_id, "mlflow.experimentKind", "custom_model_development")
