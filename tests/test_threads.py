"""Borrowing idle cores: who does the work, and that it never shows in an answer."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nextsym
from nextsym.core import threads as sharing
from nextsym.core.contract import no_tick
from nextsym.core.threads import computing, in_turn, processor_seconds, side_by_side
from nextsym.inference.planner import plan
from nextsym.schemas.kinds import KINDS

PATIENCE = 30  # seconds, after which a test that would hang fails


def meet(count, threads):
    """Jobs that can only finish if so many run at once."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def job(item, _tick):
        barrier.wait()
        return item, threading.get_ident()

    with computing(threads):
        return side_by_side(job, range(count), no_tick, are_long=True)


def who_works(_item, tick):
    time.sleep(0.002)
    tick(0.5)
    return threading.get_ident()


def test_jobs_run_at_once_and_come_back_in_order():
    items, threads = zip(*meet(4, threads=4), strict=True)
    assert items == (0, 1, 2, 3)
    assert len(set(threads)) == 4


def test_one_thread_means_the_callers_own():
    with computing(1):
        found = side_by_side(who_works, range(8), no_tick, are_long=True)
    assert set(found) == {threading.get_ident()}


def test_a_job_that_proves_long_brings_a_second_thread():
    second_ran = threading.Event()

    def job(item, tick):
        deadline = time.monotonic() + PATIENCE
        while item == 0 and not second_ran.wait(0.001) and time.monotonic() < deadline:
            tick(0.0)
        second_ran.set()
        return threading.get_ident()

    with computing(2):
        assert len(set(side_by_side(job, range(2), no_tick))) == 2


def test_nothing_is_borrowed_while_other_requests_hold_the_cores():
    def request():
        with computing(2):
            return set(side_by_side(who_works, range(8), no_tick, are_long=True))

    with computing(2), ThreadPoolExecutor(1) as pool:
        assert len(pool.submit(request).result(PATIENCE)) == 1


def test_a_borrowed_core_goes_back_when_another_request_arrives():
    started, done, steps = threading.Barrier(3, timeout=PATIENCE), threading.Event(), [0, 0]

    def job(item, tick):
        started.wait()
        while not done.wait(0.001):
            tick(0.0)
            steps[item] += 1

    def request():
        with computing(2):
            side_by_side(job, range(2), no_tick, are_long=True)

    def moving():
        """How many jobs get on while the quicker makes 30 steps."""
        before, deadline = np.array(steps), time.monotonic() + PATIENCE
        while (steps - before).max() < 30 and time.monotonic() < deadline:
            time.sleep(0.001)
        return int((steps - before > 1).sum())

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(request)
        try:
            started.wait()
            with computing(2):
                assert moving() == 1
            assert any(moving() == 2 for _ in range(20))
        finally:
            done.set()
        running.result(PATIENCE)


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_nested_jobs_finish_within_the_limit(threads):
    lock, under_way, seen = threading.Lock(), set(), []

    def nested(depth):
        def job(item, tick):
            if depth:
                return sum(side_by_side(nested(depth - 1), range(3), tick, are_long=True))
            with lock:
                under_way.add(threading.get_ident())
                seen.append(len(under_way))
            time.sleep(0.001)
            under_way.remove(threading.get_ident())
            return item

        return job

    ticks = []
    with computing(threads):
        assert nested(4)(0, in_turn(ticks.append)) == 27 * (0 + 1 + 2)
    assert 1 < max(seen) <= threads + 1  # a waiter may wake just as its core is lent
    assert ticks == sorted(ticks)
    assert ticks[-1] == pytest.approx(1)


def test_the_error_is_the_one_that_a_loop_would_meet():
    last_failed = threading.Event()

    def job(item, _tick):
        if item == 0:
            last_failed.wait(PATIENCE)
        elif item in (2, 5):
            last_failed.set()
            raise ValueError(item)

    with computing(2), pytest.raises(ValueError, match="2"):
        side_by_side(job, range(6), no_tick, are_long=True)


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_stops_the_other_threads_and_frees_their_cores(error):
    started, stopped = threading.Barrier(2, timeout=PATIENCE), threading.Event()

    def job(item, tick):
        started.wait()
        if item == 0:
            raise error
        try:
            for _ in range(1000 * PATIENCE):
                time.sleep(0.001)
                tick(0.0)
        except Exception:
            stopped.set()
            raise

    with computing(2), pytest.raises(error):
        side_by_side(job, range(2), no_tick, are_long=True)
    assert stopped.wait(PATIENCE)
    assert len(meet(3, threads=4)) == 3


def test_borrowed_processor_time_is_counted():
    started = threading.Barrier(2, timeout=PATIENCE)

    def job(item, _tick):
        started.wait()
        began = time.thread_time()
        while item and time.thread_time() < began + 0.02:
            pass

    with computing(2):
        began = processor_seconds()
        side_by_side(job, range(2), no_tick, are_long=True)
        assert processor_seconds() - began >= 0.02


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_borrows_threads_of_its_own():
    meet(2, threads=2)
    child = multiprocessing.get_context("fork").Process(target=meet, args=(2, 2))
    child.start()
    child.join(2 * PATIENCE)
    assert child.exitcode == 0


def sticky(length, size=4):
    rng = np.random.default_rng(length)
    hidden = np.cumsum(rng.random(length) < 0.1)
    return ((hidden + (rng.random(length) < 0.2)) % size).tolist()


WAVE = np.sin(np.arange(600) ** 1.5).tolist()
RUNS = [sticky(length) for length in range(5, 35)]
REQUESTS = {
    "blocks": ("score", {"sequence": sticky(700), "model": {"type": "hmm", "states": 3}}),
    "halves": ("predict", {"sequence": sticky(9000, 2), "model": {"type": "hmm", "states": 2}}),
    "state counts": ("predict", {"sequence": sticky(300), "model": "hmm"}),
    "windows": ("predict", {"sequence": sticky(150), "model": "hmm", "averaging": "cesaro"}),
    "auto": ("score", {"sequence": sticky(5000), "per_symbol": True}),
    "predict batch": ("predict_batch", {"sequences": RUNS * 70, "history": RUNS}),
    "score batch": ("score_batch", {"sequences": RUNS * 70 + [[9]], "history": RUNS}),
    "real batch": ("score_real_batch", {"sequences": [WAVE[:300], WAVE[300:]], "history": [WAVE]}),
    "real": ("score_real", {"sequence": WAVE, "states": 2}),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_answers_are_the_same_to_the_last_bit(name):
    kind, fields = REQUESTS[name]
    task = plan(KINDS[kind].request(**fields))
    answers, tickers = {}, {1: set(), 2: set(), 5: set()}
    for threads, own in tickers.items():
        outcome = task.run(tick=lambda _, own=own: own.add(threading.get_ident()), threads=threads)
        answers[threads] = outcome.result.model_dump_json()
    assert answers[1] == answers[2] == answers[5]
    assert len(tickers[1]) == 1
    assert len(tickers[2] | tickers[5]) > 1


def test_a_request_is_cancelled_from_a_borrowed_thread():
    caller = threading.get_ident()

    def tick(_fraction):
        if threading.get_ident() != caller:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        plan(KINDS["predict"].request(sequence=sticky(20_000), model="hmm")).run(None, tick, 3)


def test_calls_and_predictors_keep_to_their_threads(monkeypatch, tmp_path):
    limits, request = [], sharing._Request
    monkeypatch.setattr(sharing, "_Request", lambda most: limits.append(most) or request(most))
    symbols, path = sticky(300), tmp_path / "model.nextsym"
    nextsym.predict(symbols)
    nextsym.score(symbols, threads=np.int64(3))
    predictor = nextsym.Predictor(symbols, threads=5)
    predictor.update(symbols)
    predictor.save(path, arrays=False)
    nextsym.load(path, threads=7).score(symbols)
    assert limits == [sharing.usable_cores(), 3, 5, 5, 7, 7]


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True])
def test_threads_must_be_a_positive_whole_number(threads):
    with pytest.raises(nextsym.InvalidRequest, match=r"^threads: "):
        nextsym.predict("ab", threads=threads)
