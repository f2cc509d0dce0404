"""Commands for the process that is writing to a state, from any other on the same machine.

1. `ask` leaves a file in the folder `requests`, inside the state's.
2. Between two commits, the writer runs the command's handler, and commits.
3. It writes the answer beside the request, and deletes the request.

After a crash between 2 and 3 the command is run again, so doing one twice must change nothing.
"""

import os
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Event

import msgspec

from oddpair.model.errors import OddpairError, SettingsError, StateError

FOLDER = "requests"
Handlers = Mapping[str, Callable[[bytes], str]]
"""By a command's name: what takes its JSON, changes the transaction, and says what it did.

A handler that refuses a command raises `OddpairError`, and must have changed nothing.
"""
_LOOK_SECONDS, _TRY_SECONDS = 0.05, 2
_ANSWER_LIFE_SECONDS = 86_400


class _Answer(msgspec.Struct):
    text: str
    is_refusal: bool = False


class CommandInbox:
    """The commands that wait for one state. A temporary state has no folder, and gets none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder and folder / FOLDER

    @property
    def has_commands(self) -> bool:
        return bool(self._folder and any(self._folder.glob("*.request")))

    def answer(
        self, handlers: Handlers, commit: Callable[[], None], *, only_known: bool = False
    ) -> None:
        """Run the waiting commands in order, each with a commit of its own.

        One that has no handler is refused, or with `only_known` left for the next writer.
        """
        for request in sorted(self._folder.glob("*.request")) if self._folder else ():
            name = request.stem.rpartition(".")[2]
            if only_known and name not in handlers:
                continue
            try:
                if name not in handlers:
                    raise SettingsError(f"The oddpair that writes this state cannot {name}.")
                answer = _Answer(handlers[name](request.read_bytes()))
            except (OddpairError, msgspec.DecodeError, PermissionError) as error:
                answer = _Answer(str(error), is_refusal=True)
            else:
                commit()
            _write(request.with_suffix(".answer"), answer)
            request.unlink()
            self._drop_unread_answers(request.parent)

    def ask(
        self,
        name: str,
        command: object,
        answer_here: Callable[[], None],
        seconds: float,
        stop: Event | None = None,
    ) -> str | None:
        """Return the writer's answer, or None if it takes longer. The command then still waits.

        `answer_here` is called now and then, to run `answer` if no other process is the writer.
        """
        assert self._folder
        request = self._folder / f"{time.time_ns():020}-{uuid.uuid4().hex}.{name}.request"
        reply, started, tried = request.with_suffix(".answer"), time.monotonic(), -1
        try:
            self._make_folder(self._folder)
            _write(request, command)
        except OSError as error:
            raise StateError(
                f"Cannot write to {self._folder}: {error.strerror}. Run this as the state's owner."
            ) from None
        while not reply.exists():
            if (waited := time.monotonic() - started) > seconds or (stop and stop.is_set()):
                return None
            if tried < (tried := int(waited // _TRY_SECONDS)):
                answer_here()
            else:
                time.sleep(_LOOK_SECONDS)
        answer = msgspec.json.decode(reply.read_bytes(), type=_Answer)
        reply.unlink()
        if answer.is_refusal:
            raise SettingsError(answer.text)
        return answer.text

    @staticmethod
    def _make_folder(folder: Path) -> None:
        """If root asks first, the folder must still be the writer's."""
        folder.mkdir(exist_ok=True)
        owner = folder.parent.stat()
        with suppress(PermissionError):
            os.chown(folder, owner.st_uid, owner.st_gid, follow_symlinks=False)

    @staticmethod
    def _drop_unread_answers(folder: Path) -> None:
        for path in folder.glob("*.answer"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ANSWER_LIFE_SECONDS:
                    path.unlink()


def _write(path: Path, content: object) -> None:
    """The file appears whole, or not at all."""
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.json.encode(content))
    draft.replace(path)
