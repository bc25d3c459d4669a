"""Write the experiment's MLflow row, then show the result and where everything is."""

from pipeline.core.files import read_json, read_record
from pipeline.evaluation.table import result_table
from pipeline.runtime import layout
from pipeline.runtime.adaptation import adapted
from pipeline.runtime.console import run_command, warn
from pipeline.runtime.experiment_row import track
from pipeline.runtime.resume import remove_spent_folders
from pipeline.runtime.settings import ADAPTED, STAGE_KEYS


def main() -> None:
    params, data = read_record(layout.SETTINGS / "all.json"), read_record(layout.DATA_SUMMARY)
    for stage in ADAPTED:
        used = adapted(read_record(layout.SETTINGS / f"{stage}.json"))
        params |= {key: used[key] for key in STAGE_KEYS[stage]}
    metrics = read_json(layout.METRICS)
    for name in ("ensemble", "coverage"):
        metrics |= read_json(layout.REPORTS / f"{name}.json")
    metrics |= data.get("labelling", {})
    remove_spent_folders()
    tracked = track(params, metrics)

    is_real = "imagined" not in metrics
    episodes = f", {params['evaluate']['episodes']} evaluation episodes" if is_real else ""
    labels = " (model-labelled)" if "labelling" in data else ""
    print(
        f"\n{params['task'] or 'Your system'}, seed {params['seed']}: "
        f"{data['offline']['transitions']:,} offline transitions, "
        f"{data['expert_pairs']:,} expert pairs{labels}{episodes}\n\n{result_table(metrics)}\n\n"
        f"  Policy  {layout.POLICY}\n  Plots   {layout.PLOTS}\n  MLflow  {tracked}\n",
        flush=True,
    )
    # Said again here, since the stages that found them may have been cached or scrolled away.
    for role in ("offline", "expert"):
        for warning in data[role]["warnings"]:
            warn(f"{role} data: {warning}")
    if warning := read_record(layout.THRESHOLD)["warning"]:
        warn(warning)
    if is_real and metrics["score"]["milo"] is None:
        warn("scores need an expert return above the random one: set evaluate.expert_return")


if __name__ == "__main__":
    run_command(main)
