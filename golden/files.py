"""Reading users' text, and writing outputs so that a failure leaves the earlier ones whole."""

import os
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from golden.errors import InputError, require, within

MAX_TEXT_BYTES = 1 << 30
MAX_TOML_BYTES = 1 << 20


def read_text(path: Path, *, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file of at most `limit` bytes, without BOM and with plain newlines."""
    if path.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        require(key.lower() not in lowered, f"{key.lower()} is given twice")
        lowered[key.lower()] = _in_lower_case(value) if isinstance(value, dict) else value
    return lowered


def read_toml(path: Path) -> dict[str, Any]:
    """The table in a TOML file, with all its keys in lower case."""
    text = read_text(path, limit=MAX_TOML_BYTES)
    with within(path):
        try:
            table = _in_lower_case(tomllib.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not TOML ({error})") from None
        require(table, "holds no settings")
    return table


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    # On the same file system as `path`, so that a rename is atomic.
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as scratch:
        yield Path(scratch)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path of the same name to write to. It replaces `path` once the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder, not a file")
    with _scratch_beside(path) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def new_folder(path: Path, *, owned: tuple[str, ...]) -> Iterator[Path]:
    """Yield an empty folder to fill. It replaces `path` once the block succeeds.

    `owned` holds the glob patterns of what this kind of output consists of. A folder that holds
    anything else is the user's, and is refused.
    """
    path = path.resolve()
    if path.exists():
        for entry in path.iterdir():
            if not any(entry.match(pattern) for pattern in owned):
                raise InputError(f"{path}: holds other files, such as {entry.name}; choose another folder")
        if path.samefile(os.curdir):
            raise InputError(f"{path}: is the current folder; choose another")
    with _scratch_beside(path) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        try:
            with suppress(FileNotFoundError):
                path.rename(scratch / "old")
            (scratch / "new").rename(path)
        except BaseException:
            if (scratch / "old").exists() and not path.exists():
                (scratch / "old").rename(path)
            raise
