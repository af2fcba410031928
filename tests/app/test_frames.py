"""Single frames over HTTP."""

import io
import os
import zipfile
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from segcore.results.still import still
from tests.harness.processes import wait_for
from tests.harness.service import problem

pytestmark = pytest.mark.slow


def frame_url(job, frame):
    return f"/v1/jobs/{job['id']}/frames/{frame}"


def pixels(content, mode="RGB"):
    return np.asarray(Image.open(io.BytesIO(content)).convert(mode)).astype(int)


def picture(api, job, frame, **query):
    return pixels(api.get(frame_url(job, frame), params=query).raise_for_status().content)


def test_single_frames_match_the_videos(api, finished, local, tiny_video):
    with av.open(local.folder / "labels.mkv") as labels, av.open(tiny_video) as source:
        stored, shown = (
            [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
            for video in (labels, source)
        )
    for index in (7, 0, 3):
        assert np.array_equal(picture(api, finished, index), stored[index])
        assert np.abs(picture(api, finished, index, view="source") - shown[index]).mean() < 2
    coarse = picture(api, finished, 3, regions=4) @ [1, 256, 65536]
    assert np.array_equal(coarse, local.labels(3, 4))
    assert len(np.unique(coarse)) < len(np.unique(local.labels(3)))
    assert picture(api, finished, 3, view="cartoon", format="jpeg").shape == (64, 96, 3)
    problem(api.get(frame_url(finished, 8)), 422, "frame_out_of_range")


def test_a_query_a_body_and_a_render_give_the_librarys_picture(api, finished, local):
    region, url = int(local.labels(2)[30, 40]), frame_url(finished, 2)
    look = {"line_width": 3, "line_colour": "#0000ff", "colours": {region: "#ff0000"}}
    expected = pixels(still(local, 2, "cartoon", **look))
    assert np.abs(expected - picture(api, finished, 2, view="cartoon")).max() > 100
    answers = [
        api.get(url, params=look | {"view": "cartoon", "colours": f"{region}=#ff0000"}),
        api.post(url, json=look | {"view": "cartoon"}),
        api.post(url, json=look | {"kind": "render", "style": "cartoon", "audio": False}),
    ]
    for answer in answers:
        assert np.abs(pixels(answer.raise_for_status().content) - expected).mean() < 1


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ("veiw=cartoon", "veiw"),
        ("view=cartoon&colours=7", "colours"),
        ("view=cartoon&colours=7=red", "colours"),
        ("view=cartoon&only=a&except=b", "not both"),
        ("view=paint", "view"),
    ],
)
def test_a_bad_query_is_refused(embedded, query, named):
    answer = embedded.get(f"/v1/jobs/any/frames/0?{query}")
    assert named in problem(answer, 422, "invalid_parameters")


def test_a_frame_that_the_caller_has_is_not_sent_again(api, finished):
    url = frame_url(finished, 1)
    known = {"If-None-Match": api.get(f"{url}?view=mean").headers["etag"]}
    assert api.get(f"{url}?view=mean", headers=known).status_code == 304
    assert api.get(f"{url}?view=mean&regions=4", headers=known).status_code == 200


def test_an_objects_frames_are_its_exports_and_never_stale(api, tiny_video):
    job = api.succeeded(api.submit(tiny_video))
    base, url = f"/v1/jobs/{job['id']}", frame_url(job, 3) + "?view=matte&object=thing&edge=soft"
    problem(api.get(url), 422, "no_object")
    known, shown = {}, []
    for left in (0, 48):
        box = {"frame": 3, "left": left, "top": 8, "width": 48, "height": 48}
        api.succeeded(api.put(f"{base}/objects/thing", json={"boxes": [box]}).json()["job"])
        answer = api.get(url, headers=known)
        assert answer.status_code == 200 and "no-cache" in answer.headers["cache-control"]
        known = {"If-None-Match": answer.headers["etag"]}
        shown.append(pixels(answer.content, "L"))
    assert not np.array_equal(*shown)

    spec = {"kind": "matte", "objects": ["thing"], "form": "png", "edge": "soft"}
    export = api.succeeded(api.post(f"{base}/exports", json=spec).json())
    download = api.get(export["artefacts"][0]["url"])
    assert "clip-thing-matte-" in download.headers["content-disposition"]
    with zipfile.ZipFile(io.BytesIO(download.content)) as archive:
        assert np.array_equal(pixels(archive.read(sorted(archive.namelist())[3]), "L"), shown[1])
    api.delete(f"{base}/objects/thing").raise_for_status()
    problem(api.get(url, headers=known), 422, "no_object")


def test_a_deleted_videos_space_is_freed_though_it_was_being_looked_at(embedded, tiny_video):
    job = embedded.succeeded(embedded.submit(tiny_video))
    for view in ("source", "cartoon"):
        picture(embedded, job, 0, view=view)

    def held():
        # Not psutil's open_files, which leaves out those that are deleted.
        folders = [Path(f"/proc/{process.pid}/fd") for process in embedded.process.descendants()]
        paths = [os.path.realpath(link) for folder in folders for link in folder.glob("*")]
        return [path for path in paths if job["video_id"] in path or job["id"] in path]

    assert held()
    embedded.delete(f"/v1/jobs/{job['id']}").raise_for_status()
    wait_for(lambda: not held(), seconds=10)
