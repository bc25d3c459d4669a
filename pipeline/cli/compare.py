"""`understudy compare`."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import UnderstudyError, did_you_mean
from ..core.files import atomic_path
from ..methods.registry import main_metric
from ..project import layout


def compare(
    names: Annotated[
        list[str] | None,
        Argument(help="Experiments' names, or patterns such as 'penalty*' [default: all]"),
    ] = None,
    metric: Annotated[str | None, Option(help="[default: score.milo]")] = None,
    baseline: Annotated[
        str | None,
        Option(
            help="A group, by KEY=VALUE or an experiment's name; or bc_expert, bc_offline "
            "or bc_both [default: the first group]"
        ),
    ] = None,
    html: Annotated[Path, Option("--html", "--output", "-o", help="The page")] = Path(
        "comparison.html"
    ),
) -> None:
    """Compare groups of experiments over their seeds, as a table and as an HTML page."""
    layout.require_project()
    if html.suffix not in (".html", ".htm"):
        raise UnderstudyError(f"{html}: the page's name must end in .html")
    from ..evaluation import comparison, groups
    from ..evaluation.comparison_page import page
    from ..runtime.tracking.stored_rows import StoredRows

    store = StoredRows()
    if not (chosen := store.experiments()):
        raise UnderstudyError(
            "MLflow has no experiments yet: run `dvc repro` or `understudy sweep`"
        )
    if names:
        matches = {
            name: [x for x in chosen if x.name == name or fnmatchcase(x.name, name)]
            for name in names
        }
        if unknown := [name for name in names if not matches[name]]:
            newest = ", ".join(x.name for x in chosen[-5:])
            raise UnderstudyError(f"no experiment is named {unknown[0]}. The newest are: {newest}")
        chosen = [x for x in chosen if any(x in found for found in matches.values())]
    known = {key for x in chosen for key in x.metrics}
    if (metric := metric or main_metric(known)) not in known:
        raise UnderstudyError(f"no experiment has the metric {metric}{did_you_mean(metric, known)}")

    measured = [x for x in chosen if metric in x.metrics]
    grouped = groups.group(measured)
    result = comparison.compare(grouped, metric, baseline)
    if without := len(chosen) - len(measured):
        result.notes.append(f"{without} experiments have no {metric}, and are left out.")
    if repeats := len(measured) - sum(len(group.experiments) for group in grouped):
        result.notes.append(f"{repeats} experiments repeat a seed; only the newest of each counts.")
    for group in grouped:
        if keys := groups.differing_between_tasks(group):
            result.notes.append(
                f"Within {group.label}, the tasks' runs differ in {', '.join(keys)}."
            )
    with atomic_path(html) as partial:
        partial.write_text(page(result, grouped, store.curve), "utf-8")
    print(f"{result.text()}\n\nWrote {html}")
