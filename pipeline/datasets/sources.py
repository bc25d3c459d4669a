"""From what a user names (files, folders, Minari ids) to data sets, each with its files.

It reads no data and imports no array library, since it runs before every `dvc repro`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..core.errors import UnderstudyError
from .assembly.names import field_of, natural_order

MINARI_METADATA = "metadata.json"
MINARI_ID = re.compile(r"[\w/-]+-v\d+")
_MAX_DEPTH = 4  # Folders are searched this many levels deep.
_FIELD_SUFFIXES = (".csv", ".tsv", ".txt", ".npy")
_DATA_SUFFIXES = (
    *(".h5", ".hdf5", ".npz", ".npy", ".pkl", ".pickle", ".pt", ".csv", ".tsv", ".parquet"),
    *(".mat", ".xlsx", ".bag", ".mcap", ".db3", ".ulg", ".mf4", ".mdf", ".tdms"),
)
_NEVER_DATA = (
    *(".md", ".rst", ".pdf", ".docx", ".pptx", ".html", ".png", ".jpg", ".jpeg", ".svg", ".gif"),
    *(".mp4", ".avi", ".mov", ".mkv", ".py", ".ipynb", ".m", ".slx", ".fig", ".sh", ".json"),
    *(".yaml", ".yml", ".toml", ".ini", ".xml", ".dvc", ".lock", ".tdms_index", ".bak", ".partial"),
    *(".onnx", ".safetensors", ".c", ".h", ".st", ".fmu"),  # A trial's plan lies beside its runs.
)


@dataclass(frozen=True)
class Source:
    kind: Literal[
        "file", "field_files", "minari_arrow", "imitation_folder", "lerobot", "ros2", "zarr"
    ]
    path: Path
    files: tuple[Path, ...]  # Its content depends on these files alone.
    # By its place or its ending, it may be something else than a run.
    is_doubtful: bool = field(default=False, compare=False)


def _visible(paths: Iterable[Path]) -> tuple[Path, ...]:
    files = (path for path in paths if path.is_file() and not path.name.startswith((".", "~$")))
    return tuple(sorted(files, key=lambda path: natural_order(str(path))))


def _find(name: str | Path, root: Path) -> Path:
    path = root / Path(name).expanduser()
    if path.exists():
        return path
    if not MINARI_ID.fullmatch(str(name)) or Path(name).is_absolute():
        raise UnderstudyError(f"{path}: No such file or directory")
    import minari  # It is slow to import.

    if not (stored := Path(minari.storage.get_dataset_path(str(name)))).exists():
        raise UnderstudyError(
            f"{name} is neither a path nor a Minari data set on this machine. "
            f"If it is a published one, fetch it with: minari download {name}"
        )
    return stored


def _minari(folder: Path) -> Source | None:
    hdf5, metadata = folder / "main_data.hdf5", folder / MINARI_METADATA
    if hdf5.is_file():
        return Source("file", hdf5, _visible([hdf5, metadata]))
    if metadata.is_file() and (folder / "0").is_dir():
        return Source("minari_arrow", folder, _visible(folder.rglob("*")))
    return None


def _one_data_set(folder: Path) -> Source | None:
    """Recognise a folder that a library writes as one data set."""
    if (info := folder / "meta/info.json").is_file():
        return Source("lerobot", folder, (info, *_visible(folder.glob("data/*/*.parquet"))))
    if (folder / "meta/episode_ends").is_dir():
        return Source("zarr", folder, tuple(sorted(x for x in folder.rglob("*") if x.is_file())))
    if (folder / "metadata.yaml").is_file() and [*folder.glob("*.db3*"), *folder.glob("*.mcap*")]:
        return Source("ros2", folder, _visible(folder.iterdir()))
    if minari := _minari(folder) or _minari(folder / "data"):
        return minari
    arrow = _visible(folder.glob("*.arrow"))
    return Source("imitation_folder", folder, arrow) if arrow else None


def _in_folder(folder: Path, depth: int) -> list[Source]:
    """List the folder's files, and then what its subfolders hold."""
    if source := _one_data_set(folder):
        return [source]
    files = [x for x in _visible(folder.iterdir()) if x.suffix.lower() not in _NEVER_DATA]
    files = [x for x in files if x.stem.upper() not in ("README", "LICENSE")]
    found = [Source("file", file, (file,), not _is_data(file)) for file in files]
    has_runs = not all(x.is_doubtful for x in found)
    inner = (x for x in folder.iterdir() if x.is_dir() and not x.name.startswith((".", "__")))
    for x in sorted(inner, key=lambda x: natural_order(x.name)) if depth < _MAX_DEPTH else ():
        below = _in_folder(x, depth + 1)
        found += [replace(y, is_doubtful=True) for y in below] if has_runs else below
    return found


def _is_data(file: Path) -> bool:
    is_known = file.suffix.lower() in _DATA_SUFFIXES or file.name.endswith(".zarr.zip")
    return is_known or bool(_field(file))


def _in_path(path: Path) -> list[Source]:
    if not path.is_dir():
        is_minari = path.name in ("main_data.hdf5", MINARI_METADATA)
        return [(is_minari and _minari(path.parent)) or Source("file", path, (path,))]
    if not (sources := _in_folder(path, 0)):
        raise UnderstudyError(f"{path}: this folder has no data files")
    return sources


def _field(path: Path) -> str | None:
    """Return the field that a file is named after. `episode.csv` is more likely a whole log."""
    role = field_of(path.stem) if path.suffix in _FIELD_SUFFIXES else None
    return None if role in ("episode", "step", "time") or len(path.stem) == 1 else role


def _bundle(files: list[Path]) -> Source | None:
    """Join a folder's field files, which mean nothing without the observations beside them."""
    beside = [x for x in _visible(files[0].parent.iterdir()) if _field(x) == "observations"]
    if not any(_field(file) == "observations" for file in files):
        files = [*beside[:1], *files]
    fields = [_field(file) for file in files]
    is_alone = len(files) == 1 and files[0].suffix != ".npy"
    if "observations" not in fields or len(set(fields)) < len(fields) or is_alone:
        return None
    return Source("field_files", files[0].parent, tuple(files))


def find_sources(names: Iterable[str | Path], root: Path = Path()) -> list[Source]:
    found = [source for name in names for source in _in_path(_find(name, root))]
    seen = [source.path.resolve() for source in found]
    if len(set(seen)) < len(seen):
        raise UnderstudyError(f"{next(x for x in seen if seen.count(x) > 1)} is given twice")
    fields: dict[Path, list[Path]] = {}
    for source in found:
        if source.kind == "file" and _field(source.path):
            fields.setdefault(source.path.parent, []).append(source.path)
    bundles = {folder: _bundle(files) for folder, files in fields.items()}
    bundled = {file: x for x in bundles.values() if x for file in x.files}
    return list(dict.fromkeys(bundled.get(source.path, source) for source in found))
