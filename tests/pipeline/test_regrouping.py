import shutil

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from segcore import Params, Result, segment_video
from segcore.errors import ResultError
from segcore.grouping.layers import grouper
from segcore.pipeline import plan
from segcore.pipeline.outlines import conformed
from tests.pipeline.footage import SIZE, SMALL, files_of, labels_of, mask_prompt, moving, pan
from tests.results.support import write_source


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Two shots in three chunks, with a held frame."""
    folder, pictures = tmp_path_factory.mktemp("regroup"), pan(37) + moving(10)
    source = write_source(folder / "in.mkv", [*pictures, pictures[-1]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "CHUNK", 16)
        return segment_video(source, folder / "out", Params(**SMALL))


@pytest.fixture
def copy(first, tmp_path):
    return Result.open(shutil.copytree(first.folder, tmp_path / "copy"))


def regrouped(result, out, *given, **named):
    """The new result, and whether the video was tracked again."""
    phases = set()
    new = result.regroup(out, *given, progress=lambda now: phases.add(now.phase), **named)
    return new, "track" in phases


def ids_in_a_frame(result):
    return np.mean([len(np.unique(labels)) for labels in result.iter_labels()])


def test_regrouping_with_no_change_gives_the_same_files(first, tmp_path):
    again, tracked = regrouped(first, tmp_path)
    assert not tracked and files_of(again) == files_of(first)


@pytest.mark.parametrize("regions", [10, 45])
@pytest.mark.slow
def test_regrouping_gives_what_segmenting_would(first, regions, tmp_path, short_chunks):
    new, tracked = regrouped(first, tmp_path / "new", regions)
    fresh = segment_video(
        first.source.path, tmp_path / "fresh", Params(**SMALL | {"regions": regions})
    )
    assert not tracked and files_of(new) == files_of(fresh)
    assert ids_in_a_frame(new) == pytest.approx(regions, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("change", [{}, {"layers": 2, "outputs": ["labels", "fields"]}])
def test_layers_are_regrouped_without_tracking_to_what_segmenting_would_give(
    first, change, tmp_path, short_chunks, monkeypatch
):
    given = {"method": "layers", "tracking": SMALL["tracking"], "layering": {"window": 8}}
    layered = segment_video(first.source.path, tmp_path / "layers", Params(**given))
    fresh = segment_video(first.source.path, tmp_path / "fresh", Params(**given | change))
    monkeypatch.delattr(grouper, "advance")
    assert files_of(layered.regroup(tmp_path / "new", cores=1, **change)) == files_of(fresh)


@pytest.mark.slow
def test_it_tracks_again_for_more_regions_than_the_supervoxels_give(first, tmp_path):
    new, tracked = regrouped(first, tmp_path, 150)
    assert tracked and ids_in_a_frame(new) > 100


@pytest.mark.slow
def test_a_copy_without_supervoxels_is_tracked_again_and_can_replace_itself(copy):
    (copy.folder / "supervoxels.zip").unlink()
    assert not copy.has_supervoxels
    new, tracked = regrouped(copy, copy.folder, 12)
    assert tracked and new.has_supervoxels and new.manifest.params["regions"] == 12


def test_supervoxels_that_are_not_wanted_do_not_outlive_the_earlier_result(copy):
    new = copy.regroup(copy.folder, outputs=["labels"])
    assert set(files_of(new)) == {"manifest.json", "labels.mkv"}
    with pytest.raises(ResultError, match=r"no supervoxels\.zip"):
        next(new.iter_supervoxels())


@pytest.mark.parametrize("place", [0.3, 0.999])
def test_damaged_supervoxels_are_named(copy, place, tmp_path):
    content = bytearray((copy.folder / "supervoxels.zip").read_bytes())
    start = int(place * len(content)) - 40
    content[start : start + 40] = bytes(40)
    (copy.folder / "supervoxels.zip").write_bytes(content)
    with pytest.raises(ResultError, match=r"supervoxels\.zip is damaged"):
        copy.regroup(tmp_path / "new")


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"preset": "fast"}, "cannot change `preset`"),
        ({"tracking": {"labels": 50}}, "cannot change `tracking`"),
        ({"layers": 2}, "give `regions`, not `layers`"),
        ({"objects": ["cat"]}, "no object 'cat'"),
        ({"objects": {"cat": 0}}, "greater than or equal to 1"),
        ({"regions": 2}, "regions"),
    ],
)
def test_what_regrouping_cannot_do_is_named(first, given, words, tmp_path):
    with pytest.raises((ResultError, ValidationError), match=words):
        first.regroup(tmp_path / "new", **given)
    assert not (tmp_path / "new").exists()


def test_a_moved_source_is_asked_for_and_then_recorded(tmp_path):
    source = write_source(tmp_path / "in.mkv", pan(2))
    segment_video(source, tmp_path / "out", Params(**SMALL))
    moved = source.rename(tmp_path / "moved.mkv")
    with pytest.raises(ResultError, match="--source PATH"):
        Result.open(tmp_path / "out").regroup(tmp_path / "new")
    new = Result.open(tmp_path / "out", moved).regroup(tmp_path / "new")
    assert new.manifest.source.path == str(moved)


@pytest.mark.slow
@pytest.mark.parametrize("count", [None, 1, 12, 40])
def test_no_region_crosses_an_objects_outline(copy, count, tmp_path):
    y, x = np.indices(SIZE[::-1])
    copy.mark_object("disc", masks=[mask_prompt(0, np.hypot(x - 80, y - 36) < 25)])
    copy.mark_object("dot", masks=[mask_prompt(40, np.hypot(x - 20, y - 20) < 2)])
    new = copy.regroup(tmp_path / "new", objects={"disc": count, "dot": None})
    labels = labels_of(new)
    assert new.objects.names == ["disc", "dot"] and labels.min() > 0
    for name in new.objects.names:
        masks = np.stack(list(new.iter_object_masks(name)))
        assert masks.any() and not np.intersect1d(labels[masks], labels[~masks]).size
    disc = np.stack(list(new.iter_object_masks("disc", 0, 36)))
    inside = np.mean(
        [len(np.unique(frame[mask])) for frame, mask in zip(labels, disc, strict=False)]
    )
    assert inside == pytest.approx(new.manifest.obeyed_objects["disc"], rel=0.35, abs=1)
    coarse = np.stack(list(new.iter_labels(0, 36, regions=4)))
    assert not np.intersect1d(coarse[disc], coarse[~disc]).size
    assert len(np.unique(new.labels(3, regions=1))) == 1


def test_stray_pixels_take_the_nearest_region_of_their_owner():
    labels = np.int32([[10, 10, 10, 11, 13, 13, 13, 12, 0]])
    owners = np.uint8([[0, 0, 1, 1, 1, 1, 0, 0, 1]])
    assert conformed(labels, owners, 2, 10).tolist() == [[10, 10, 11, 11, 13, 13, 12, 12, 0]]


def test_objects_outlast_a_new_result_only_if_it_shows_the_same_images(tmp_path):
    def segmented(picture):
        (tmp_path / "frames").mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / "frames/0.png"), picture)
        return segment_video(tmp_path / "frames", tmp_path / "out", Params(**SMALL))

    segmented(pan(1)[0]).mark_object("left", masks=[mask_prompt(0, np.indices(SIZE[::-1])[1] < 50)])
    assert segmented(pan(1)[0]).object_names == ("left",)
    assert segmented(moving(1)[0]).object_names == ()
