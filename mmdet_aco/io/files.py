"""Files that appear whole or not at all, and output folders that belong to one job."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .errors import InputError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 2
MAX_FILE_BYTES = 2**30
CACHE = "prepared"
_JOB_FILE = "job.json"


def read_bytes(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{path}: no such file")
    if file.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    return file.read_bytes()


def read_json(path: PathLike) -> Any:
    data = read_bytes(path)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error})") from None


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes ``path`` only if the block succeeds."""
    final = Path(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    scratch = final.with_name(f".partial-{os.getpid()}-{final.name}")

    def clear() -> None:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)

    clear()  # In a container, a killed run had the same process id.
    try:
        yield scratch
        scratch.replace(final)
    finally:
        clear()


def write_json(path: PathLike, value: Any, indent: int | None = None) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=indent), encoding="utf-8")


def refuse_overwrite(path: PathLike) -> None:
    target = Path(path)
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise InputError(f"{path}: already exists; remove it or choose another --out")


def check_version(path: PathLike, version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: format version {version}, but this mmdet_aco reads up to version {FORMAT_VERSION}; upgrade it"
        )


def fingerprint(settings: object, files: Iterable[Path] = ()) -> str:
    """A short digest that changes when the settings, or a file's name, size or time, do."""
    digest = hashlib.sha256(repr(settings).encode())
    for file in files:
        if not file.is_file():
            raise InputError(f"{file}: no such file")
        status = file.stat()
        digest.update(repr((file.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other runs out of ``folder``. The lock dies with the process, so a kill leaves none behind."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another run is writing to this folder") from None
    try:
        yield
    finally:
        lock.release()


def _holds_only_caches(folder: Path) -> bool:
    return {entry.name for entry in folder.glob("[!.]*")} <= {_JOB_FILE, CACHE}


@contextmanager
def job_folder(path: PathLike, command: str, inputs: str, in_format_1: str | None = None) -> Iterator[Path]:
    """Claim an output folder that is empty, or that holds earlier work on the same ``inputs``.

    ``in_format_1`` is the fingerprint that format 1 gave these inputs, if that was another.
    """
    folder = Path(path)
    record = folder / _JOB_FILE
    if not record.exists() and folder.exists() and (folder.is_file() or not _holds_only_caches(folder)):
        refuse_overwrite(folder)
    with exclusive(folder):
        job = {"format_version": FORMAT_VERSION, "command": command, "inputs": inputs}
        if record.exists():
            earlier = read_json(record)
            check_version(record, earlier.get("format_version") if isinstance(earlier, dict) else None)
            same = [job, *(job | {"format_version": 1, "inputs": one} for one in (inputs, in_format_1))]
            # Caches are keyed by their own inputs, so a folder that holds nothing else is free.
            if earlier not in same and not _holds_only_caches(folder):
                raise InputError(
                    f"{folder}: holds work on other inputs or settings; choose another --out, or remove all "
                    f"but its {CACHE} folder, which saves time"
                )
        write_json(record, job)
        yield folder
