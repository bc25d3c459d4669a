"""Write the digest of each teacher stage's code, which that stage depends on."""

from pathlib import Path

from pipeline.core.files import write_record
from pipeline.runtime.params.source_digests import source_digest

if __name__ == "__main__":
    for name in ("train", "ship"):
        digest = source_digest([f"stages.teachers.{name}"])
        write_record(Path("data/teacher_code", f"{name}.json"), {"source": digest})
