import subprocess
import sys

import pytest

KERNELS = """
import numpy as np
from segcore._util.kernels import kernel

@kernel
def inner(values):
    return np.cumsum(np.sort(values))

@kernel
def outer(values):
    return inner(values).max()
"""


def run(folder, code):
    """What a new process prints."""
    script = f"import sys; sys.path.append({str(folder)!r}); from loops import *; {code}"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


@pytest.mark.slow
def test_a_stored_kernel_loads_without_the_compiler_and_can_still_be_called_by_a_new_one(tmp_path):
    (tmp_path / "loops.py").write_text(KERNELS)
    use = "print(inner(np.array([3, 1, 2]))[1], 'numba.np.arraymath' in sys.modules)"
    assert run(tmp_path, use) == ["3", "True"]
    assert run(tmp_path, f"{use}; print(outer(np.array([3, 1, 2])))") == ["3", "False", "6"]
    again = "print(outer(np.array([4, 1])), len(outer.stats.cache_hits))"
    assert run(tmp_path, again) == ["5", "1"]
