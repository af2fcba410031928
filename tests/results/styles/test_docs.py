import re
import shutil
from pathlib import Path

import pytest

from segcore.results.result import Result
from tests.results.test_object_exports import store_object

PAGE = Path(__file__).parents[3] / "docs" / "styles.md"


@pytest.mark.slow
def test_the_examples_run(known, tmp_path, monkeypatch):
    store_object(
        Result.open(shutil.copytree(known.result.folder, tmp_path / "out")), "cat", known.thing
    )
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    assert len(examples) == 8
    exec("".join(examples), {})
