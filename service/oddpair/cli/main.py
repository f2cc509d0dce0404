"""The entry point. A command's module is imported only to run it, so that `--help` is quick."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from io import TextIOWrapper

from oddpair.cli.commands import COMMANDS
from oddpair.cli.flags import FlagParser
from oddpair.cli.terminal import say
from oddpair.model.errors import OddpairError
from oddpair.runtime.allocator import reuse_freed_memory, share_one_arena


def program() -> None:
    """Run as a process of its own, which ends without taking its modules apart one by one."""
    statuses: list[int] = []

    def leave() -> None:
        with suppress(OSError):
            for status in statuses:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    # Looking for plugins reads every installed package's list, and none should see the settings.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    if isinstance(sys.stdout, TextIOWrapper):  # A locale may lack some of a record's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(leave)  # It runs after later handlers, and once other threads have ended.
    statuses.append(main())
    raise SystemExit(statuses[0])


def main(words: Sequence[str] | None = None) -> int:
    # Batches make millions of short-lived objects and no cycles, so collect seldom.
    gc.set_threshold(200_000, 20, 20)
    try:
        arguments = _parse(sys.argv[1:] if words is None else words)
        share_one_arena()
        if arguments.command == "run":
            reuse_freed_memory()
        if arguments.command in ("run", "top", "send"):
            # These use no BLAS, whose threads would spin on the other core as numpy loads.
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        name = COMMANDS[arguments.command].module or arguments.command
        module = import_module(f"oddpair.cli.{name}")
        status: int = module.main(arguments)
        sys.stdout.flush()
    except OddpairError as error:
        say(f"oddpair: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Keeps Python from failing again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        say(f"oddpair: {error}")
        return 1
    finally:
        gc.freeze()  # Spares the exit a walk over all of numba's objects.
    return status


def _parse(words: Sequence[str]) -> argparse.Namespace:
    root = FlagParser(
        prog="oddpair", description="Finds what turns up together more, or less, than it should."
    )
    root.add_argument("--version", action="store_true", help="show the version and exit")
    choices = root.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: choices.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        for name, (purpose, *_) in COMMANDS.items()
    }
    if words and words[0] in commands:
        command = commands[words[0]]
        COMMANDS[words[0]].add_arguments(command)
        start = argparse.Namespace(command=words[0])
        arguments, unknown = command.parse_known_intermixed_args(words[1:], start)
        if unknown:
            command.refuse(unknown[0])
        return arguments
    if root.parse_args(words).version:
        print("oddpair", import_module("importlib.metadata").version("oddpair"))
        root.exit()
    root.print_help(sys.stderr)
    raise SystemExit(2)
