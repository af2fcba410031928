"""Results that release 1.0.0 wrote, of a generated clip with two shots."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from segcore import Result
from tests.results.support import as_ids, decode

STORED = Path(__file__).parent / "release-1.0"
pytestmark = pytest.mark.parametrize("method", ["regions", "layers"])


@pytest.fixture
def result(method, tmp_path):
    return Result.open(shutil.copytree(STORED / method, tmp_path / "old"), STORED / "clip.mp4")


def test_it_opens_whole(result):
    stored = json.loads((result.folder / "manifest.json").read_text())
    assert stored["format_version"] == 1
    assert result.manifest.model_dump(mode="json", exclude_unset=True) == stored
    labels = as_ids(decode(result.folder / "labels.mkv")[0])
    np.testing.assert_array_equal(list(result.iter_labels()), labels)
    assert set(result.regions) == set(labels.ravel())
    assert len(np.unique(result.labels(0, regions=1))) == 1


@pytest.mark.slow
def test_it_exports(result, tmp_path):
    cartoon = result.export({"kind": "render", "style": "cartoon"}, tmp_path / "cartoon.mp4")
    assert decode(cartoon)[0].shape == (len(result), 64, 96, 3)
    matte = {"kind": "matte", "form": "png", "clicks": [{"frame": 0, "x": 40, "y": 30}]}
    assert zipfile.ZipFile(result.export(matte, tmp_path / "matte.zip")).namelist()


@pytest.mark.slow
def test_it_regroups_by_tracking_again(result, method, tmp_path):
    new = result.regroup(tmp_path / "new", **{method: {"regions": 40, "layers": 2}[method]})
    before, after = result.manifest, new.manifest
    assert (after.format_version, after.params["method"]) == (2, method) and new.has_supervoxels
    np.testing.assert_array_equal(after.frames.source_index, before.frames.source_index)
    assert len(after.shots) == len(before.shots) == 2
    assert after.shots[0].regions == pytest.approx(after.params[method], rel=0.2)
