"""How an HDF5 file is recognised, and how Understudy marks its own. This needs no h5py."""

from pathlib import Path

HDF5_VERSION = 1
EPISODES_FORMAT = "understudy.episodes"
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_hdf5(path: Path) -> bool:
    """The signature may follow a user's block of 512, 1024, 2048... bytes."""
    offset, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset)
            if file.read(len(_SIGNATURE)) == _SIGNATURE:
                return True
            offset = max(512, 2 * offset)
    return False
