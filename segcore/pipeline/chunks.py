"""The chunks' supervoxels, whether this run has tracked them or an earlier result holds them."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from segcore._util import serialization
from segcore._util.timing import stage
from segcore.formats.manifest import SUPERVOXELS
from segcore.formats.supervoxels import (
    ChunkFrames,
    ChunkGraph,
    ChunkNames,
    Seam,
    SupervoxelFrame,
    Supervoxels,
    tracked_frames,
)
from segcore.pipeline.plan import Plan
from segcore.pipeline.steps import Workspace

_Value = TypeVar("_Value")


class ChunkStore:
    def __init__(self, workspace: Workspace, plan: Plan) -> None:
        self._workspace, self._plan, self._files = workspace, plan, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def content(self, kind: str, chunk: int) -> bytes:
        """One of a chunk's files: its `frames`, `names`, `graph` or `fields`."""
        plan = self._plan
        measured = len(plan.track_steps) and kind in ("graph", "fields")
        if not (plan.tracks or measured):
            return self._stored.content(f"{kind}-{chunk}")
        step = f"settle-{plan.settle_steps[chunk]}" if kind == "names" else plan.track_step(chunk)
        with self._workspace.open(step, f"{kind}-{chunk}") as file:
            return file.read()

    @stage("store")
    def read(self, kind: str, chunk: int, type_: type[_Value]) -> _Value:
        return serialization.loads(type_, self.content(kind, chunk))

    def frames(self, span: range) -> Iterator[tuple[int, SupervoxelFrame]]:
        """The tracked frames in a span, by number."""

        def both(chunk: int) -> tuple[ChunkFrames, ChunkNames]:
            return self.read("frames", chunk, ChunkFrames), self.read("names", chunk, ChunkNames)

        return tracked_frames(span, self._plan.chunks, both)

    def seams(self, span: range) -> dict[int, Seam]:
        """By the first tracked frame after each, for those in a span."""
        chunks = self._plan.chunks_in(span.start, span.stop)
        parts = (self.read("names", chunk, ChunkNames)[0] for chunk in chunks)
        return {part.first: part.seam for part in parts if part.seam and part.first in span}

    def blocks(self, span: range) -> Iterator[tuple[int, Any]]:
        """The blocks that start in a span, by their first frame, as parts of their shot."""
        method = self._plan.method
        for chunk in self._plan.chunks_in(span.start, span.stop):
            parts, graph = (
                self.read("names", chunk, ChunkNames),
                self.read("graph", chunk, ChunkGraph),
            )
            # A dissolve starts a shot where the tracker saw none, perhaps inside a block.
            firsts = np.union1d(graph.starts, [part.first for part in parts])
            places = np.searchsorted(graph.tracked, [*firsts, self._plan.frames])
            for first, low, high in zip(firsts.tolist(), places, places[1:], strict=False):
                if first in span:
                    part = [part for part in parts if part.first <= first][-1]
                    number = np.searchsorted(graph.starts, first, "right") - 1
                    zero = np.searchsorted(graph.tracked, graph.starts[number])
                    block = serialization.unpack(method.block_type, graph.blocks[number])
                    block = method.sliced(block, slice(low - zero, high - zero))
                    seam = part.seam if first == part.first else None
                    yield first, method.stitched(block, part.names, part.drift, seam)

    @cached_property
    def _stored(self) -> Supervoxels:
        return self._files.enter_context(Supervoxels(self._workspace.open_result(SUPERVOXELS)))
