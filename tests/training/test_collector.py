import threading
import traceback
from contextlib import closing

import pytest

from jaxrl_loco.training.collector import Collector


def test_it_collects_on_its_own_thread_while_the_caller_is_busy():
    finished = threading.Event()

    def collect(weights, count):
        if count == 1:
            finished.set()
        return count + 1, (weights, threading.get_ident())

    with closing(Collector(collect, dict, 0, [])) as collector:
        collector.request(10, policy_version=0)
        collector.request(20, policy_version=1)
        assert finished.wait(60)
        count, queued = collector.snapshot()
        assert (count, collector.ready()) == (2, 2)
        assert [collector.take(), collector.take()] == queued
    assert [(c.rollout[0], c.policy_version) for c in queued] == [(10, 0), (20, 1)]
    assert queued[0].rollout[1] != threading.get_ident()


def test_a_failure_jumps_the_queue_with_its_traceback():
    past_the_failure = threading.Event()

    def faulty_collect(weights, state):
        if weights == 2:
            past_the_failure.set()
        return state, 1 / (weights - 1)

    with closing(Collector(faulty_collect, dict, None, [])) as collector:
        for weights in range(3):
            collector.request(weights, weights)
        assert past_the_failure.wait(60)
        with pytest.raises(ZeroDivisionError) as caught:
            collector.take()
    assert "faulty_collect" in "".join(traceback.format_tb(caught.tb))
    assert not any(thread.name.startswith("collector") for thread in threading.enumerate())
