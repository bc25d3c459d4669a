"""Draw the PNGs. It is a stage of its own, so that editing a figure trains nothing."""

from pipeline.core.files import atomic_path, read_json, read_record
from pipeline.evaluation import figures
from pipeline.runtime import layout
from pipeline.runtime.console import run_command
from pipeline.runtime.curves import read_curves


def main() -> None:
    curves, task = read_curves(), read_record(layout.SETTINGS / "evaluate.json")["task"]
    drawn = {
        "returns": figures.returns_figure(read_json(layout.METRICS), task),
        "ensemble": figures.ensemble_figure(curves["ensemble"], curves["model_error"]),
        "coverage": figures.coverage_figure(curves["coverage"]),
        "optimize": figures.optimisation_figure(curves["optimize"]),
    }
    for name, figure in drawn.items():
        with atomic_path(layout.PLOTS / f"{name}.png") as partial:
            figure.savefig(partial, format="png", dpi=110)


if __name__ == "__main__":
    run_command(main)
