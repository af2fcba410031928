import threading
from contextlib import closing
from itertools import count, cycle

import cv2
import pytest

from segcore._util.threads import ahead, mapped, without_opencv_threads


@pytest.mark.parametrize("spare", [[False], [True], [True, True, False]])
def test_results_and_errors_arrive_in_order(spare):
    results = mapped(lambda n: 12 // n, [4, 3, 0, 1], cycle(spare).__next__)
    assert [next(results), next(results)] == [3, 4]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_an_endless_source_is_read_only_a_little_ahead_and_leaves_no_thread():
    source, before = count(), set(threading.enumerate())
    with closing(ahead(source, lambda: True)) as items:
        assert [next(items) for _ in range(5)] == list(range(5))
    assert next(source) <= 9
    assert set(threading.enumerate()) <= before


def test_overlapping_calls_give_opencv_its_threads_back():
    before, first, second = cv2.getNumThreads(), without_opencv_threads(), without_opencv_threads()
    cv2.setNumThreads(3)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = cv2.getNumThreads()
    second.__exit__(None, None, None)
    assert (during, cv2.getNumThreads()) == (1, 3)
    cv2.setNumThreads(before)
