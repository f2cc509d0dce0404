"""Working ahead on other cores. It pays where a step is mostly in compiled code."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

Step = TypeVar("Step")
Task = TypeVar("Task")


def ahead(steps: Iterator[Step]) -> Generator[Step, None, None]:
    """Yield the same steps, none of which may be None. Closing waits for the one under way."""
    with ThreadPoolExecutor(1, "oddpair-ahead") as thread:
        following = thread.submit(lambda: next(steps, None))
        while (step := following.result()) is not None:
            following = thread.submit(lambda: next(steps, None))
            yield step


def in_parallel(work: Callable[[Task], Step], tasks: Iterable[Task]) -> Iterator[Step]:
    """Like `map`, with two tasks under way while the caller has the result before them."""
    with ThreadPoolExecutor(2, "oddpair-parallel") as threads:
        waiting: deque[Future[Step]] = deque()
        for task in tasks:
            waiting.append(threads.submit(work, task))
            if len(waiting) > 2:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def in_background(steps: Iterable[Step]) -> Iterator[Step]:
    """Begin to take all the steps at once. Iterating the result waits for the last."""
    thread = ThreadPoolExecutor(1, "oddpair-beside")
    taken = thread.submit(list, steps)
    thread.shutdown(wait=False)
    return chain.from_iterable(map(Future.result, [taken]))
