"""Cutting out a catalogue with every rank of a run."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.dist import get_world_size

from ..io.exemplars import Catalogue
from ..synthesis.cutout import cut_out

# Each share loads SAM again.
SHARE = 500


def cut_out_together(catalogue: Catalogue, cache: Path, segmenter: str | None) -> Catalogue:
    """``cut_out``'s catalogue. Ranks take the shares that are free, and wait on files, where nothing times out."""
    shares = cache / "shares"
    was_begun_alone = (cache / "masks.jsonl").exists()
    if was_begun_alone or (get_world_size() == 1 and not shares.exists()):
        with FileLock(cache / ".preparing"):
            return cut_out(catalogue, cache, segmenter).catalogue

    def cut(start: int, timeout: float) -> Catalogue:
        with FileLock(shares / f".{start}", timeout):
            share = replace(catalogue, exemplars=catalogue.exemplars[start : start + SHARE])
            return cut_out(share, shares / str(start), segmenter).catalogue

    shares.mkdir(exist_ok=True)
    starts = range(0, len(catalogue.exemplars), SHARE)
    for start in starts:
        with suppress(Timeout):
            cut(start, timeout=0)
    return replace(catalogue, exemplars=[view for start in starts for view in cut(start, timeout=-1).exemplars])
