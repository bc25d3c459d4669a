"""Read the experiments' rows back from MLflow."""

from typing import Any

from ...evaluation.groups import Experiment
from .store import open_experiment
from .store_location import EXPERIMENT, explaining_faults

_COLLECTED = {"offline": "collect.offline_steps", "expert": "collect.expert_episodes"}


def experiment_of(run: Any) -> Experiment:
    params, tags = dict(run.data.params), run.data.tags
    params["code"] = tags.get("understudy.code", "unrecorded")
    # Collected data differs with the seed by design; a supplied file that changed is other data.
    supplied = [
        role for role in ("offline", "expert") if params.get(f"data.{role}", "None") != "None"
    ]
    data = {role: tags.get(f"data.{role}.sha256", "?")[:6] for role in supplied}
    params["data"] = "+".join(data.values()) or "collected"
    for role, size in _COLLECTED.items():
        if role not in data and f"data.{role}.sha256" in tags:
            data[role] = f"collected {params.get(size)}"
    if params.get("task") == "None":
        params["task"] = "no simulator"
    verdict = tags.get("verdict.level", "")
    return Experiment(run.info.run_id, run.info.run_name, params, run.data.metrics, verdict, data)


class StoredRows:
    def __init__(self) -> None:
        with explaining_faults():
            self._client, self._experiment_id = open_experiment(EXPERIMENT)

    def experiments(self) -> list[Experiment]:
        """Return the finished experiments, oldest first."""
        found, token = [], None
        with explaining_faults():
            while True:
                page = self._client.search_runs(
                    [self._experiment_id],
                    "attributes.status = 'FINISHED'",
                    order_by=["attributes.end_time ASC"],
                    page_token=token,
                )
                found += [experiment_of(run) for run in page]
                if not (token := page.token):
                    return found

    def curve(self, experiment: Experiment, metric: str) -> dict[int, float]:
        with explaining_faults():
            return {x.step: x.value for x in self._client.get_metric_history(experiment.id, metric)}
