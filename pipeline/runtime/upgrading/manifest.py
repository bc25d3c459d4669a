"""The list of what Understudy wrote into a project, which tells the user's edits from ours."""

import hashlib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from ...core.config import Config
from ...core.files import read_record, write_record
from ...project import layout
from ...project.validation import validate

MANIFEST = Path(".understudy.json")
# Release 0.1.0 wrote no manifest. `python -m tests.compatibility.manifest` made this one for it.
FIRST_RELEASE = Path(__file__).with_name("first_release.json")
IGNORE_FILES = (".gitignore", ".dvcignore")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _inside_the_project(name: str) -> str:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError("should be a path inside the project")
    return name


class Manifest(Config):
    release: Annotated[str, Field(pattern=r"^\d[\w.+]*$")] = "0"
    digests: dict[Annotated[str, AfterValidator(_inside_the_project)], str] = {}
    texts: dict[str, str] = {}  # It holds the whole of each file that is merged with the user's.

    @classmethod
    def of(cls, files: Mapping[Path, Path], release: str = "") -> Self:
        """`files` gives the source of each place in a project."""
        contents = {place.as_posix(): source.read_bytes() for place, source in files.items()}
        merged = [x for x in contents if x in IGNORE_FILES or Path(x).name == layout.PARAMS.name]
        release = (
            release or tomllib.loads(contents["pyproject.toml"].decode())["project"]["version"]
        )
        return cls(
            release=release,
            digests={name: digest(content) for name, content in contents.items()},
            texts={name: contents[name].decode() for name in merged},
        )

    @classmethod
    def read(cls, project: Path) -> Self:
        path = project / MANIFEST if (project / MANIFEST).exists() else FIRST_RELEASE
        return validate(cls, path, read_record(path))

    def write(self, project: Path) -> None:
        write_record(project / MANIFEST, self.model_dump())

    @property
    def release_numbers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", self.release)[:3]]
