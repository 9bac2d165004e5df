"""What any zip must satisfy before it is unpacked, and the unpacking of a downloaded one."""

import contextlib
import errno
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ._checks import MAX_UNPACKED_RATIO, UNPACKED_ALLOWANCE, LoadError


def check_members(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    for info in archive.infolist():
        if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise LoadError(f"{info.filename!r} is encrypted, or compressed in another way than deflate")
    unpacked = sum(info.file_size for info in archive.infolist())
    if unpacked > MAX_UNPACKED_RATIO * packed_bytes + UNPACKED_ALLOWANCE:
        raise LoadError(
            f"its {packed_bytes} bytes would unpack to {unpacked}, which is beyond the limit; "
            "if you trust it, zip it again without compression"
        )


def is_zip_of_one_file(path: Path) -> bool:
    """PyTorch's own zip format has several. A zip that is damaged counts as none."""
    with (
        contextlib.suppress(zipfile.BadZipFile, NotImplementedError, ValueError),
        zipfile.ZipFile(path) as archive,
    ):
        return len(archive.infolist()) == 1
    return False


@contextlib.contextmanager
def unpacked(path: Path, name: str) -> Iterator[Path]:
    """The one file or folder at the top of a zip. It lies beside the zip until the scope ends. Errors say `name`."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                check_members(archive, path.stat().st_size)
                archive.extractall(scratch)
            if len(tops := list(Path(scratch).iterdir())) != 1:
                raise LoadError(f"it has {len(tops)} entries at its top, not one")
        except Exception as error:  # whatever a damaged field made zipfile, zlib or the system raise
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise LoadError(f"hub: cannot unpack {name}: {error}") from error
        yield tops[0]
