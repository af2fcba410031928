"""Conditional requests, ranges, download names, the scope of links, and a path prefix."""

import re

import pytest

from tests.harness.service import Client, Deployment, problem

pytestmark = pytest.mark.slow


def export(api, job, **fields):
    body = {"kind": "tracks"} | fields
    return api.succeeded(api.post(f"/v1/jobs/{job['id']}/exports", json=body).json())


@pytest.mark.parametrize("path", ["artefacts/labels.mkv", "source", "manifest"])
def test_conditions_are_honoured(api, finished, path):
    url = f"/v1/jobs/{finished['id']}/{path}"
    whole = api.get(url)
    etag = whole.headers["etag"]
    assert api.head(url).headers["etag"] == etag
    for tags in (etag, f'"other", W/{etag}', "*"):
        answer = api.get(url, headers={"If-None-Match": tags})
        assert (answer.status_code, answer.content, answer.headers["etag"]) == (304, b"", etag)
    for condition in ({"If-None-Match": '"other"'}, {"If-Match": etag}):
        assert api.get(url, headers=condition).content == whole.content
    for tags in ('"other"', f"W/{etag}"):
        problem(api.get(url, headers={"If-Match": tags}), 412, "precondition_failed")


def test_an_unknown_range_unit_is_ignored(embedded, tiny_video):
    url = f"/v1/jobs/{embedded.submit(tiny_video)['id']}/source"
    content, etag = tiny_video.read_bytes(), embedded.head(url).headers["etag"]
    assert embedded.get(url, headers={"Range": "frames=0-1"}).content == content
    for tag, expected in ((etag, content[5:]), ('"other"', content)):
        assert embedded.get(url, headers={"Range": "bytes=5-", "If-Range": tag}).content == expected
    problem(embedded.get(url, headers={"Range": "bytes=99999999-"}), 416, "bad_range")


def test_exports_download_under_names_of_their_own(api, finished):
    def name(job):
        header = api.get(job["artefacts"][0]["url"]).headers["content-disposition"]
        return re.search('filename="(.*?)"', header)[1]

    first, second = (name(export(api, finished)) for _ in range(2))
    assert first != second and re.fullmatch(r"clip-tracks-\w{6}\.json", first)
    assert name(finished) == finished["artefacts"][0]["name"]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    with Deployment(folder, api_keys="ann:key", path_prefix="/video/seg") as deployment:
        yield deployment.serve(workers=1, key="key")


def test_a_link_opens_no_more_than_its_job_shows(keyed, tiny_video):
    browser, job = Client(keyed.url), keyed.succeeded(keyed.submit(tiny_video, metadata={"a": 1}))
    excerpt = keyed.submit(tiny_video, params={"end": 0.2})
    for narrow in (export(keyed, job, metadata={"price": "hush"}), excerpt):
        links = keyed.post(f"/v1/jobs/{narrow['id']}/links").json()
        answer = browser.get(f"/v1/jobs/{narrow['id']}/source", params={"token": links["token"]})
        assert links["source"] is None and problem(answer, 403, "outside_link")
        assert keyed.get(f"/v1/jobs/{narrow['id']}/source").is_success

    links = keyed.post(f"/v1/jobs/{job['id']}/links").json()
    base, token = f"/v1/jobs/{job['id']}", {"token": links["token"]}
    listed = browser.get(f"{base}/exports", params=token)
    assert listed.json()["items"] and "hush" not in listed.text
    assert browser.get(links["job"]).json()["metadata"] == {"a": 1}
    assert browser.get(f"{base}/frames/0", params=token).is_success
    assert browser.post(f"{base}/frames/0", params=token, json={}).is_success


@pytest.mark.parametrize("kept", ["", "/video/seg"], ids=["stripped", "passed on"])
def test_every_url_carries_the_path_prefix(keyed, tiny_video, kept):
    answer = keyed.post(f"{kept}/v1/jobs", files={"video": tiny_video.read_bytes()})
    job = keyed.succeeded(answer.json())
    links = keyed.post(f"{kept}/v1/jobs/{job['id']}/links").json()
    upload = keyed.post(f"{kept}/v1/videos", json={"bytes": 1})
    urls = [answer.headers["location"], upload.headers["location"], links["job"], links["source"]]
    urls += [*links["artefacts"].values(), *(artefact["url"] for artefact in job["artefacts"])]
    urls += re.findall(r"""(?:src="|href="|url: ')([^"']+)""", keyed.get(f"{kept}/docs").text)
    for url in urls:
        assert url.startswith("/video/seg/") and keyed.get(url).is_success, url
    assert keyed.get(f"{kept}/openapi.json").json()["servers"] == [{"url": "/video/seg"}]
    assert upload.json()["parts"][0]["url"].startswith("/video/seg/v1/")
    assert keyed.get(f"{kept}/").headers["content-type"].startswith("text/html")
    problem(Client(keyed.url).get(f"{kept}/v1/jobs"), 401, "key_missing")
