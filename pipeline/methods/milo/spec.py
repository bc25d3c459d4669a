"""MILO, which is the main pipeline: its config is all of params.yaml."""

from ..params import Params
from ..spec import Method, Request, Shares
from .results import results
from .settings import adaptations, stage_settings


def shares(request: Request) -> Shares:
    params, changes = request.params, adaptations(request.params, request.given)
    return {"all": params.model_dump(exclude={"refine"})} | stage_settings(
        params, changes, request.inputs
    )


METHOD = Method(
    package=__package__,
    title="Imitation inside a model of the logs",
    needs=("logs", "expert"),
    config=Params,
    stages={
        "collect": ".collect:collect_missing",
        "prepare": ".prepare:prepare_data",
        "ensemble": ".ensemble:fit_ensemble",
        "threshold": ".threshold:find_threshold",
        "warmstart": ".cloning:warm_start",
        "baselines": ".cloning:clone_baselines",
        "optimize": ".recipe:optimize",
        "evaluate": ".evaluate:evaluate",
    },
    shares=shares,
    results=results,
    figures="report.figures:offline_figures",
    page="report.run_charts:write_charts",
    # Scores need a simulator and the expert's return.
    headline_metrics=(
        *("score.milo", "return.milo"),
        *("imagined.share_of_logs.milo", "imagined.mmd.milo", "imagined.cost.milo"),
    ),
)
