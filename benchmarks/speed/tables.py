"""Rewrite the tables of docs/explanation/benchmarks/speed.md from benchmarks/records."""

from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import plan
from benchmarks.tables import fill_in, table
from pipeline.core.files import read_record

PAGE, RECORD = Path("docs/explanation/benchmarks/speed.md"), plan.RECORDS / "speed.json"
_TOOLS = {"ours": "Understudy", "release": "The release", "td3_bc": "TD3+BC", "mpc": "Linear MPC"}
_ROWS = {
    "train": "Logs to verdict",
    "tenfold": "Ten times the rows",
    "goal": "Another goal",
    "again": "Nothing changed",
    "default": "`./run` on HalfCheetah",
    "export": "`export`",
    "inspect": "`inspect`",
    "help": "`--help`",
}
# By `tool/measure` or `tool/train/system`, the seconds and perhaps the gigabytes and the score.
Figures = dict[str, dict[str, float]]


def _cell(found: dict[str, float] | None, *keys: str) -> str:
    if not found:
        return "-"
    seconds = f"{found['seconds']:.{0 if found['seconds'] >= 10 else 1}f} s"
    styles = {"gigabytes": "{:.2f} GB", "score": "score {:z.2f}"}
    return ", ".join([seconds, *(styles[x].format(found[x]) for x in keys if x in found)])


def _systems(figures: Figures) -> list[str]:
    return [x.rpartition("/")[2] for x in figures if x.startswith("ours/train/")]


def _waits(figures: Figures) -> str:
    systems, rows = _systems(figures), []
    both = [x for x in systems if f"release/train/{x}" in figures]
    for measure, title in _ROWS.items():
        name = f"train/{systems[0]}" if measure == "train" else measure
        ours, theirs = (figures.get(f"{tool}/{name}") for tool in ("ours", "release"))
        keys = {"train": ["gigabytes"], "tenfold": ["gigabytes"], "default": ["score"]}
        ratio = f"{theirs['seconds'] / ours['seconds']:.1f}" if ours and theirs else "-"
        rows.append([title, *(_cell(x, *keys.get(measure, ())) for x in (ours, theirs)), ratio])
    if both:
        ours_all, theirs_all = (
            [figures[f"{tool}/train/{x}"]["seconds"] for x in both] for tool in ("ours", "release")
        )
        ratios = [b / a for a, b in zip(ours_all, theirs_all, strict=True)]
        cells = (f"{median(x):.0f} s" for x in (ours_all, theirs_all))
        rows.insert(1, [f"Median of {len(both)} systems", *cells, f"{median(ratios):.1f}"])
    return table([f"Wait, with `{systems[0]}`", "Now", "The release", "Times faster"], rows)


def _peers(figures: Figures) -> str:
    rows = (
        [f"`{x}`", *(_cell(figures.get(f"{tool}/train/{x}"), "score") for tool in _TOOLS)]
        for x in _systems(figures)
    )
    return table(["System", *_TOOLS.values()], rows)


def _products(figures: Figures) -> str:
    if not (found := figures.get("ours/products")):
        return "This has not been measured.\n"
    return (
        f"On one thread, fitting the model reaches {found['model']:.0%} of the rate of bare matrix "
        f"products ({found['limit']:.0f} GFLOP/s), and training the policy {found['policy']:.0%}.\n"
    )


def write_tables() -> None:
    figures: Any = read_record(RECORD)["figures"]
    if _systems(figures):
        makers = {"waits": _waits, "peers": _peers, "products": _products}
        fill_in(PAGE, {name: make(figures) for name, make in makers.items()})


if __name__ == "__main__":
    write_tables()
