import json

import numpy as np
import pytest
from skimage.graph import RAG
from skimage.measure import regionprops


def test_tracks_match_scikit_image_and_the_true_motion(known, tmp_path):
    spec = {"kind": "tracks", "first_frame": 12, "last_frame": 14}
    frames = json.loads(known.result.export(spec, tmp_path / "tracks.json").read_text())["frames"]
    assert [frame["time"] for frame in frames] == pytest.approx(known.times[12:15])
    for t, frame in enumerate(frames, 12):
        graph = RAG(known.labels[t], connectivity=1)
        wanted = regionprops(known.labels[t], known.pictures[t])
        for row, region in zip(frame["regions"], wanted, strict=True):
            top, left, bottom, right = region.bbox
            assert (row["id"], row["area"]) == (region.label, region.area)
            assert row["box"] == [left, top, right - left, bottom - top]
            assert row["centroid"] == pytest.approx(region.centroid[::-1], abs=0.01)
            assert row["colour"] == pytest.approx(region.intensity_mean, abs=0.51)
            assert row["neighbours"] == sorted(graph[region.label])
            assert row["elongation"] == pytest.approx(
                region.axis_major_length / region.axis_minor_length, rel=0.02
            )
            if row["elongation"] > 1.1:
                turn = row["direction"] - (90 - np.degrees(region.orientation))
                assert abs((turn + 90) % 180 - 90) < 0.2
            points = np.column_stack([region.coords[:, ::-1], np.ones(len(region.coords))])
            error = np.reshape(row["motion"], (2, 3)) - known.scene.affine(int(row["id"] > 3), t)
            assert np.linalg.norm(points @ error.T, axis=1).mean() < 0.4


def test_tracks_have_no_motion_out_of_a_shot(known, tmp_path):
    path = known.result.export({"kind": "tracks", "first_frame": 23}, tmp_path / "tracks.json")
    (frame,) = json.loads(path.read_text())["frames"]
    assert [row["motion"] for row in frame["regions"]] == [None] * 5


@pytest.mark.parametrize(("frame", "parents"), [(0, {}), (8, {12: 11}), (9, {}), (12, {3: 1})])
def test_a_new_region_names_the_one_that_it_came_from(known, tmp_path, frame, parents):
    spec = {"kind": "tracks", "first_frame": frame, "last_frame": frame}
    (only,) = json.loads(known.result.export(spec, tmp_path / "tracks.json").read_text())["frames"]
    assert {row["id"]: row["parent"] for row in only["regions"] if row["parent"]} == parents
