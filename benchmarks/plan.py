"""The runs that benchmarks/plan.yaml asks for, and where their records are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.project.validation import overlay, read_yaml

PLAN = Path("benchmarks/plan.yaml")
RECORDS = Path("benchmarks/records")
BASE = "default"


@dataclass(frozen=True)
class Run:
    problem: str
    variant: str
    seed: int
    params: dict[str, Any]
    system: str = ""  # the preset or regulator that makes the data and scores the policies

    @property
    def name(self) -> str:
        return f"{self.problem}/{self.variant}-{self.seed}"

    @property
    def record(self) -> Path:
        return RECORDS / f"{self.name}.json"


def _variants(plan: dict[str, Any], problem: str) -> dict[str, dict[str, Any]]:
    section = plan["variants"]
    ablations = section["ablations"] if problem in section["ablated"] else {}
    return {BASE: {}} | {name: ablation["set"] for name, ablation in ablations.items()}


def planned_runs(problem: str, seeds: list[int] | None = None) -> list[Run]:
    plan = read_yaml(PLAN)
    entry = plan["problems"][problem]
    base = overlay(plan["set"], entry.get("set", {}))
    return [
        Run(problem, name, seed, overlay(base, x) | {"seed": seed}, entry.get("system", problem))
        for name, x in _variants(plan, problem).items()
        for seed in seeds
        or (entry.get("seeds", plan["seeds"]) if name == BASE else plan["variant_seeds"])
    ]
