import threading
from concurrent.futures import Future
from unittest.mock import patch

import pytest

from crowdlab.core.threads import in_threads, sum_in_threads, unlocked_property


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("CROWDLAB_THREADS", "2")


def test_a_sum_keeps_the_order_of_the_items_when_the_first_finishes_last():
    others_done = threading.Event()

    def letter(item):
        if item == "a":
            assert others_done.wait(30)
        if item == "e":
            others_done.set()
        return item

    assert sum_in_threads(letter, "abcde") == "abcde"


def test_a_sum_raises_the_error_of_any_item():
    with pytest.raises(ZeroDivisionError):
        sum_in_threads(lambda number: 1 / number, [3, 2, 0, 1])


def test_ctrl_c_leaves_the_rest_of_a_sum_undone():
    begun, all_busy, stopped = [], threading.Barrier(3, timeout=30), threading.Event()

    def work(item):
        begun.append(item)
        if item < 2:
            all_busy.wait()
            stopped.wait(30)
        return item

    def ctrl_c(future):
        all_busy.wait()
        raise KeyboardInterrupt

    with patch.object(Future, "result", ctrl_c), pytest.raises(KeyboardInterrupt):
        sum_in_threads(work, range(50))
    stopped.set()
    both_free = threading.Barrier(2, timeout=30)
    list(in_threads(lambda _: both_free.wait(), "ab"))
    assert sorted(begun) == [0, 1]


def test_a_sum_within_a_thread_of_the_pool_does_not_wait_for_the_pool():
    assert sum_in_threads(lambda row: sum_in_threads(abs, row), [[1, -2], [3, -4], [5]]) == 15


def test_two_objects_work_out_a_property_at_the_same_time_and_only_once():
    both = threading.Barrier(2, timeout=30)

    class Part:
        @unlocked_property
        def arrival(self):
            return [both.wait()]

    parts = [Part(), Part()]
    assert sorted(sum_in_threads(lambda part: part.arrival, parts)) == [0, 1]
    assert parts[0].arrival is parts[0].arrival
