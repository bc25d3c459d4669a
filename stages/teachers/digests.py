"""Write the digest of each teacher stage's code, which that stage depends on."""

from pathlib import Path

from pipeline.core.files import write_record
from pipeline.runtime.driver.output_files import refuse_foreign_files
from pipeline.runtime.driver.process import run_command
from pipeline.runtime.params.source_digests import source_digest


def main() -> None:
    refuse_foreign_files(Path("stages/teachers/dvc.yaml"))
    for name in ("train", "ship"):
        digest = source_digest([f"stages.teachers.{name}"])
        write_record(Path("data/teacher_code", f"{name}.json"), {"source": digest})


if __name__ == "__main__":
    run_command(main)
