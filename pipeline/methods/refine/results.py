"""What a round shows: before and after, and then the predicted against the real episodes."""

from typing import Any

from ...core.files import read_json, read_record
from ...core.scorecard import Table, aligned, amount, paragraph, title_of
from ...core.verdict import Verdict
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..spec import Results
from .evidence import Comparison, Record, Tried, score_meaning, shown_name, tried
from .files import Round

_MAIN_ROWS = "mean_", "outside_", "successes", "time_to_succeed"


def _headline(record: Record) -> tuple[str, str]:
    """Return the outcome, and a sentence that says what was compared."""
    before, after, outcome = Comparison(**record["comparison"])
    old = f"`{shown_name(before)}`" if before else "the logged controller"
    new, kept = f"`{shown_name(after)}`", f" You keep {old}." if before else ""
    sentences = {
        "better": f"In real trials, {new} did better than {old}.",
        "the same": f"In real trials, {new} did as well as {old}.{kept}",
        "worse": f"In real trials, {new} did worse than {old}.{kept}",
        "not yet known": f"The trials so far do not tell {new} from {old}.{kept}",
    }
    if not tried(record, record["number"]):
        return "Not yet known", "No recording of this round matches the commands of a policy."
    return outcome.capitalize(), sentences[outcome]


def _column(record: Record, own: Tried | None, keys: list[str]) -> list[str]:
    if not own:
        return ["0", *["-"] * (len(keys) + 2)]
    figures = [amount(own.figure(x), record["rows"][x]["unit"]) for x in keys]
    return [str(own.episodes), *figures, amount(own.failure_share, "share"), f"{own.score:z.2f}"]


def _before_and_after(record: Record, is_brief: bool = False) -> Table:
    before, after, _ = Comparison(**record["comparison"])
    real, rows = tried(record), record["rows"]
    keys = [x for x in rows if x.startswith(_MAIN_ROWS) or not is_brief]
    old = _column(record, real.get(before or ""), keys)
    if not before:
        logged = record["logged"]
        old = ["its logs", *(amount(logged["figures"][x], rows[x]["unit"]) for x in keys)]
        old += [amount(logged["failed"], "share"), f"{logged['score']:z.2f}"]
    failing = "Episodes that fail" + " or never arrive" * ("successes" in rows)
    titles = ["Trials", *(title_of(rows[x]) for x in keys), failing, "Score"]
    return [
        ["", "Before:", "After:"],
        ["", shown_name(before or "logged controller"), shown_name(after)],
        *map(list, zip(titles, old, _column(record, real.get(after), keys), strict=True)),
    ]


def _groups(record: Record) -> dict[str, tuple[Tried, Record]]:
    """Label each round's trials of each policy, and pair them with what the model expected."""
    return {
        f"{number}: {shown_name(name)}": (real, record["expected"][name])
        for number in range(1, record["number"] + 1)
        for name, real in tried(record, number).items()
    }


def _history(record: Record) -> Table:
    """Tabulate every round's trials. Failures and scores have their prediction in brackets."""
    table = [["Round and policy", "Trials", "Mean steps", "Failures", "Score"]]
    for label, (real, expected) in _groups(record).items():
        steps = f"{real.steps / real.episodes:.0f}"
        failures = f"{real.failure_share:.0%} ({expected['failed']:.0%})"
        score = f"{real.score:z.2f} ({expected['score']:z.2f})"
        table.append([label, str(real.episodes), steps, failures, score])
    return table


def _extent(record: Record) -> str:
    steps = sum(x["steps"] for x in record["episodes"])
    return f"{len(record['episodes'])} real episodes and {steps:,} real steps so far"


def _identity(this: Round) -> str:
    """Return the fingerprint that identifies this round's row in MLflow."""
    if not (record := this.record())["number"]:
        return str(record["results"])
    return fingerprint(_params(this), read_json(this.outputs.metrics), read_curves(this.outputs))


def _params(this: Round) -> dict[str, Any]:
    settings = read_record(this.settings_file)
    return {key: x for key, x in settings.items() if key != "source"} | {"method": "refine"}


def results(this: Round, run: str) -> Results:
    record, metrics = this.record(), read_json(this.outputs.metrics)
    verdict, parts = Verdict(**metrics["verdict"]), [f"Round {this.name}: {_extent(record)}"]
    tags = {
        "mlflow.runName": f"round-{this.name}-of-{run}",
        "understudy.parent.results": _identity(this.other(record["parent"])),
        **verdict.tags(),
    }
    if "comparison" in record:  # Rounds of earlier releases have none.
        parts += [paragraph(". ".join(_headline(record))), aligned(_before_and_after(record))]
        tags["refined.outcome"] = record["comparison"]["outcome"]
    meaning = paragraph(f"In brackets is what the model predicted. {score_meaning(record)}")
    parts += [f"{aligned(_history(record))}\n{meaning}", str(verdict)]
    return Results(_params(this), metrics, "\n\n".join(parts), tags)


def _panels(record: Record) -> dict[str, dict[str, tuple[list[float], float | None]]]:
    """Collect each trial's figure and the predicted one, by title and then by round and policy."""
    groups = _groups(record)
    panels: dict[str, Any] = {"Score": {k: (x.scores, y["score"]) for k, (x, y) in groups.items()}}
    for key in [x for x in record["rows"] if x.startswith("mean_")][:2]:
        panels[title_of(record["rows"][key])] = {
            label: ([Tried([x]).figure(key) for x in real.own], None)
            for label, (real, _) in groups.items()
        }
    if len(panels) == 1:
        panels["Length [steps]"] = {
            label: ([x["steps"] for x in real.own], expected["steps"])
            for label, (real, expected) in groups.items()
        }
    return panels


def draw(this: Round, run: str) -> None:
    from ...report.trial_page import write_trial_page  # Matplotlib is slow to import.

    outcome, sentence = _headline(record := this.record())
    write_trial_page(
        this.outputs,
        _panels(record),
        number=this.name,
        origin=f"{run}. {_extent(record)}.",
        outcome=outcome,
        sentence=sentence,
        brief=_before_and_after(record, is_brief=True),
        figures=_before_and_after(record),
        history=_history(record),
        meaning=score_meaning(record),
        verdict=Verdict(**read_json(this.outputs.metrics)["verdict"]),
    )
