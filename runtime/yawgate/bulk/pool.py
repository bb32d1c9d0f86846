"""An ordered map over worker processes that reads its input only a little ahead."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from ..errors import YawgateError

T = TypeVar("T")
R = TypeVar("R")

_PENDING_PER_WORKER = 4
"""Items. With fewer, the other workers idle behind one slow item."""
_worker_function: Callable[[Any], Any]


def map_in_processes(
    function: Callable[[T], R], items: Iterable[T], jobs: int
) -> Generator[tuple[T, R], None, None]:
    """Yield each item with `function(item)`, in order. `function` is sent to a worker only once.

    With one job, no process is started.

    Raises:
        YawgateError: One of the `jobs` workers died.
    """
    if jobs == 1:
        yield from ((item, function(item)) for item in items)
        return
    # A forked worker starts with the model loaded, which saves about half a second.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(jobs, context, _initialize_worker, (function,))
    pending: deque[tuple[T, Future[R]]] = deque()
    try:
        for item in items:
            pending.append((item, executor.submit(_call_worker_function, item)))
            if len(pending) > _PENDING_PER_WORKER * jobs:
                oldest, future = pending.popleft()
                yield oldest, future.result()
        yield from ((item, future.result()) for item, future in pending)
    except BrokenProcessPool as error:
        raise YawgateError("a worker process died; if memory ran out, lower --jobs") from error
    finally:
        executor.shutdown(cancel_futures=True)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Without this, the workers of a killed parent would wait for tasks forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)
