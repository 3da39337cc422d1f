"""Checkpoints that appear whole or not at all.

mmengine writes straight to a checkpoint's own name, so a kill leaves half a file where a run would resume from.
Its CheckpointHook has no step between choosing that name and calling ``Runner.save_checkpoint``.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def atomic_checkpoints(runner: Any) -> Iterator[None]:
    """Within this block, this runner saves under a hidden name and then renames the file."""
    save = runner.save_checkpoint

    def save_then_rename(out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        partial = f".partial-{filename}"
        save(out_dir, partial, *args, **kwargs)
        if runner.rank == 0:
            Path(out_dir, partial).replace(Path(out_dir, filename))

    runner.save_checkpoint = save_then_rename
    try:
        yield
    finally:
        del runner.save_checkpoint
