"""What a round shows: predicted against real episodes, and the plan for the next trials."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...core.files import read_json, read_record
from ...core.verdict import Verdict
from ...evaluation.trials import plan, score_meaning, tried
from ...project.curves import read_curves
from ...project.digests import fingerprint
from ..spec import Results
from .files import Round

HEADER = ("Round", "Real steps", "Policy", "Episodes", "Length", "Failures", "Score")


def rows(record: Mapping[str, Any]) -> Iterator[tuple[str, ...]]:
    """Each of the last three cells is the real figure, and then the predicted one in brackets."""
    for number in range(1, record["number"] + 1):
        steps = sum(x["steps"] for x in record["episodes"] if x["round"] <= number)
        for name, real in tried(record, number).items():
            expected = record["expected"][name]
            yield (
                *(str(number), f"{steps:,}", name, str(real.episodes)),
                f"{real.steps / real.episodes:.0f} ({expected['steps']:.0f})",
                f"{real.failures / real.episodes:.0%} ({expected['failed']:.0%})",
                f"{real.score:.2f} ({expected['score']:.2f})",
            )


def _identity(this: Round) -> str:
    """As its MLflow row has it."""
    if not (record := this.record())["number"]:
        return str(record["results"])
    return fingerprint(_params(this), read_json(this.outputs.metrics), read_curves(this.outputs))


def _params(this: Round) -> dict[str, Any]:
    settings = read_record(this.settings_file)
    return {key: x for key, x in settings.items() if key != "source"} | {"method": "refine"}


def results(this: Round, run: str) -> Results:
    record, metrics = this.record(), read_json(this.outputs.metrics)
    verdict, counts = Verdict(**metrics["verdict"]), metrics["refined"]
    table = [HEADER, *rows(record)]
    widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
    lines = ("  " + "".join(map(str.ljust, row, widths)).rstrip() for row in table)
    text = "\n".join(
        [
            f"Round {this.name}: {counts['real_episodes']} real episodes and "
            f"{counts['real_steps']:,} real steps so far\n",
            *lines,
            f"  In brackets is what the model predicted. {score_meaning(record)}\n",
            str(verdict),
        ]
    )
    tags = {
        "mlflow.runName": f"round-{this.name}-of-{run}",
        "understudy.parent.results": _identity(this.other(record["parent"])),
        **verdict.tags(),
    }
    return Results(_params(this), metrics, text, tags)


def draw(this: Round) -> None:
    from ...evaluation.trial_report import write_report  # Matplotlib is slow to import.

    verdict = Verdict(**read_json(this.outputs.metrics)["verdict"])
    write_report(this.outputs, this.record(), [HEADER, *rows(this.record())], verdict)


def plan_text(record: Mapping[str, Any], episodes: int, files: Mapping[str, Path]) -> str:
    parts = []
    for name, (count, why) in plan(record, episodes).items():
        expected = record["expected"][name]
        place = " and ".join(f"{k} is {x:.3g}" for k, x in expected["least_sure_at"].items())
        facts = (
            f"{why} In the model it lasts {expected['steps']:,.0f} steps on average, and fails in "
            f"{expected['failed']:.0%} of its episodes. The model is least sure around step "
            f"{expected['least_sure_step']:,}, where {place}."
        )
        wrapped = textwrap.fill(facts, 96, initial_indent="    ", subsequent_indent="    ")
        parts.append(f"  {files.get(name, name)}: {count} episode{'s' * (count > 1)}\n{wrapped}")
    return "\n\n".join(parts)
