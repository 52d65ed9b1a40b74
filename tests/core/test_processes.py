import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import psutil
import pytest

from vidrep.core.processes import process_pool

# A spawned worker imports its parent's script before the pool's own start-up code runs.
INTERRUPTS_ITS_WORKER = """
import os, signal
from vidrep.core.processes import process_pool

signal.signal(signal.SIGINT, signal.default_int_handler)
if __name__ == "__main__":
    with process_pool(1) as pool:
        print(pool.submit(abs, -3).result())
else:
    os.kill(os.getpid(), signal.SIGINT)
"""


@pytest.fixture
def ctrl_c():
    """Return a function that presses it, even if the tests were started with it ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


def test_ctrl_c_while_the_pool_starts_stops_it_cleanly(ctrl_c, monkeypatch):
    start, workers = threading.Thread.start, []

    def interrupt_before_its_thread_starts(pool):
        earlier = set(psutil.Process().children())

        def interrupted_start(thread):
            monkeypatch.undo()
            workers.extend(set(psutil.Process().children()) - earlier)
            ctrl_c()
            time.sleep(0.1)  # in which another thread may receive the signal
            start(thread)

        monkeypatch.setattr(threading.Thread, "start", interrupted_start)
        pool.submit(time.sleep, 600)

    with pytest.raises(KeyboardInterrupt), process_pool(1) as pool:
        interrupt_before_its_thread_starts(pool)
    assert [worker.is_running() for worker in workers] == [False]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_does_not_reach_a_worker_that_is_starting(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(INTERRUPTS_ITS_WORKER)
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (ended.stdout, ended.stderr) == ("3\n", "")


def test_a_worker_may_die_after_results_were_abandoned():
    with process_pool(1) as pool:
        worker = pool.submit(os.getpid).result()
        results = pool.map(time.sleep, [0] + [600] * 10)
        next(results)
        results.close()
        last = pool.submit(abs, 0)
        os.kill(worker, signal.SIGKILL)
        assert isinstance(last.exception(timeout=30), BrokenProcessPool)


def test_a_pool_works_outside_the_main_thread():
    def use_pool():
        with process_pool(2) as pool:
            return sorted(pool.map(pow, [2, 3, 4], [2, 2, 2]))

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(use_pool).result() == [4, 9, 16]


KILLED_WHILE_BUSY = """
import os, time
from vidrep.core.processes import process_pool

with process_pool(1) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    pool.submit(time.sleep, 600).result()
"""


def test_a_busy_worker_ends_when_its_parent_is_killed():
    with subprocess.Popen(
        [sys.executable, "-c", KILLED_WHILE_BUSY], stdout=subprocess.PIPE
    ) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.5)
        parent.kill()
        assert parent.stdout.read() == b""
    psutil.wait_procs([worker], timeout=5)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
