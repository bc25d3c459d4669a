"""`understudy compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, did_you_mean
from ..evaluation.direction import Direction
from ..project import layout


def compare(
    names: Annotated[
        list[str] | None,
        Argument(help="Experiments' names, or patterns such as 'penalty*' [default: all]"),
    ] = None,
    metric: Annotated[
        str | None, Option(help="[default: each run's score, or what it has instead]")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(
            help="A group, by KEY=VALUE or an experiment's name; or cloning the expert "
            "(bc_expert), the logs (bc_offline) or both (bc_both) [default: the first group]"
        ),
    ] = None,
    html: Annotated[Path, Option("--html", "--output", "-o", help="The page")] = Path(
        "comparison.html"
    ),
    better: Annotated[
        Direction | None, Option(help="Which values of --metric win [default: by its name]")
    ] = None,
) -> None:
    """Rank groups of experiments over their seeds, as a table and as an HTML page."""
    layout.require_project()
    if html.suffix not in (".html", ".htm"):
        raise UnderstudyError(f"{html}: the page's name must end in .html")
    if better and not metric:
        raise UnderstudyError("--better is about one metric: give --metric too")
    from ..evaluation.comparison import Comparison, compare_experiments
    from ..evaluation.groups import named
    from ..report.comparison_page import write_comparison
    from ..runtime.tracking.stored_rows import StoredRows
    from ..runtime.tracking.views import result_metric, result_metrics

    store = StoredRows()
    if not (chosen := store.experiments()):
        raise UnderstudyError(
            "MLflow has no experiments yet: run `dvc repro` or `understudy sweep`"
        )
    chosen = named(chosen, names) if names else chosen
    known = {key for x in chosen for key in x.metrics}
    if metric and metric not in known:
        raise UnderstudyError(f"no experiment has the metric {metric}{did_you_mean(metric, known)}")
    # Runs with a simulator and runs without have different results, so each kind gets a table.
    if not (metrics := [metric] if metric else result_metrics([x.metrics for x in chosen])):
        raise UnderstudyError("no experiment has a score or a return: choose a --metric")

    tables: list[Comparison] = []
    shown = 0
    for key in metrics:
        measured = [
            x for x in chosen if key in x.metrics and key in (metric, result_metric(x.metrics))
        ]
        shown += len(measured)
        tables.append(compare_experiments(measured, key, None if tables else baseline, better))
    if without := len(chosen) - shown:
        note = f"{without} experiments have no {metric or 'result'}, and are left out."
        tables[-1].notes.append(note)
    write_comparison(html, tables, store.curve)
    print(*(result.text() for result in tables), f"Wrote {html}", sep="\n\n")
