import pytest
from typer.testing import CliRunner

from app.cli import cli
from segcore import Result


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def test_segment_prints_warnings_and_regroup_changes_the_count(tiny_video, tmp_path):
    first, second, params = tmp_path / "first", tmp_path / "second", tmp_path / "params.json"
    params.write_text('{"cuts": {"add": [500]}, "merging": {"shape": 0.1}}')
    said = run("segment", tiny_video, "-o", first, "--cores", 1, "--params", params)
    assert "release 1.0" in said.stderr and "500" in said.stderr
    assert "Regrouped 8 frames" in run("regroup", first, "-o", second, "--regions", 15).stdout
    assert Result.open(second).manifest.shots[0].regions == pytest.approx(15, rel=0.2)


def test_a_bad_object_option_is_named(tmp_path):
    said = run("regroup", tmp_path, "-o", tmp_path / "out", "--object", "face=many")
    assert said.exit_code == 2 and "NAME=REGIONS" in said.stderr
