"""Write one learner's MLflow row, then show the result and where everything is."""

import sys
from pathlib import Path

from pipeline.core.files import read_json, read_record
from pipeline.evaluation.table import online_table
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.experiment_row import code_tag, track
from pipeline.runtime.resume import remove_spent_folders


def main(learner: str) -> None:
    outputs = layout.online(learner)
    params, metrics = read_record(outputs.settings / "all.json"), read_json(outputs.metrics)
    grades = read_record(outputs.data_sets / "grades.json")
    origin = code_tag(Path("stages/online/dvc.yaml"), params.pop("code"))
    remove_spent_folders()
    tracked = track(params, metrics | {"grades": grades}, outputs, origin)
    data = f"  Data    {outputs.data_sets}\n" if grades else ""
    print(
        f"\n{learner.upper()} on {params['task']}, seed {params['seed']}: "
        f"{metrics['env_steps']:,} steps, {params['online']['evaluation']['episodes']} "
        f"evaluation episodes\n\n{online_table(metrics, grades)}\n\n"
        f"  Policy  {outputs.policy}\n{data}  Plots   {outputs.plots}\n  MLflow  {tracked}\n",
        flush=True,
    )


if __name__ == "__main__":
    run_command(lambda: main(sys.argv[1]))
