import threading
from contextlib import closing
from itertools import count

import pytest

from segcore._util.threads import ahead, mapped


@pytest.mark.parametrize("depth", [0, 3])
def test_results_and_errors_arrive_in_order(depth):
    results = mapped(lambda n: 12 // n, [4, 3, 0, 1], depth)
    assert [next(results), next(results)] == [3, 4]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_endless_source_is_read_only_a_little_ahead_and_leaves_no_thread():
    source, before = count(), set(threading.enumerate())
    with closing(ahead(source, 3)) as items:
        assert [next(items) for _ in range(5)] == list(range(5))
    assert next(source) <= 9
    assert set(threading.enumerate()) <= before
