"""The early numbering, which lets rendering begin before the last windows are grouped."""

import io
from types import SimpleNamespace

import numpy as np
import pytest

from segcore import Params, segment_video
from segcore._util import serialization
from segcore.pipeline import numbering, stages
from segcore.pipeline.numbering import EARLY, WindowColours, number_regions
from tests.pipeline.footage import SMALL, files_of, moving, pan
from tests.results.support import write_source


def test_an_id_that_is_rendered_early_keeps_its_id_and_colour():
    def window(first, greys):
        sums = np.array([[1, grey, grey, grey] for grey in greys.values()], np.float32)
        return serialization.dumps(WindowColours(first, np.array([*greys], np.int32), sums))

    files = [window(0, {0: 7}), window(10, {0: 10}), window(20, {0: 30, 1: 50})]
    files += [window(30, {0: 80, 1: 70}), window(40, {0: 9})]
    workspace = SimpleNamespace(open=lambda step, _: io.BytesIO(files[int(step[-1])]), report=id)
    timeline = SimpleNamespace(shots=np.array([0, 10, 40]))
    early, final = (number_regions(workspace, timeline, count, 3, 1) for count in (3, 5))
    assert (early.offsets.tolist(), final.offsets.tolist()) == ([1, 2], [1, 2, 4])
    assert early.palette[:, 0].tolist() == [0, 7, 20, 50]
    assert final.palette[:, 0].tolist() == [0, 7, 20, 60, 9]
    assert final.colours[:, 0].tolist() == [0, 7, 40, 60, 9]


@pytest.mark.slow
@pytest.mark.usefixtures("short_chunks")
def test_rendering_early_changes_neither_labels_nor_manifest(tmp_path, monkeypatch):
    source, needs = write_source(tmp_path / "in.mkv", moving(20) + pan(130)), []
    render = stages.render
    monkeypatch.setitem(stages._KINDS, "render", lambda *a: needs.extend(a[0].needs) or render(*a))
    monkeypatch.setattr("segcore.pipeline.render.chunk_runs", one_chunk_each)

    def files():
        made = files_of(segment_video(source, tmp_path / "out", Params(**SMALL), threads=1))
        return made["labels.mkv"], made["manifest.json"]

    early = files()
    assert needs.count(EARLY) >= 2
    needs.clear()
    monkeypatch.setattr(numbering, "_LATE_WINDOWS", 0)
    assert files() == early and EARLY not in needs


def one_chunk_each(index, borders, *_):
    return [range(chunk, chunk + 1) for chunk in range(len(borders) - 1)]
