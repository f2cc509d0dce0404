"""The lock file that marks a folder as that of a cluster's worker, and shows whether it runs."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oddpair.model.errors import StateError
from oddpair.state.rocks import holds_state

_LOCK = "worker.lock"


@contextmanager
def own_folder(folder: Path) -> Iterator[None]:
    """Lock a worker's --state."""
    if holds_state(folder):
        raise StateError(
            f"{folder} holds the state of one process. `oddpair scatter` starts a cluster from "
            "that. Give each worker a --state folder of its own."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(f"Another worker uses {folder}. Give each its own --state.") from None
        yield


def is_worker_folder(folder: Path) -> bool:
    return (folder / _LOCK).exists()


def has_running_worker(folder: Path) -> bool:
    with (folder / _LOCK).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
