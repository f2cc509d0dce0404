"""Failures that a user can put right. Each message names the cause and the way out."""

from collections.abc import Iterable
from difflib import get_close_matches


class OddpairError(Exception):
    """The base of every error that oddpair raises on purpose."""

    exit_status = 1


class SettingsError(OddpairError):
    """A setting is misspelt, out of range, or contradicts the state."""

    exit_status = 2


class InputError(OddpairError):
    """The input as a whole cannot be read as asked."""


class StateError(OddpairError):
    """The state folder is absent, locked, foreign or cannot be written."""


class LockedStateError(StateError):
    """Another process is writing to the state."""


class DamagedStateError(StateError):
    """The state lacks something that its last commit refers to."""


class BrokerError(OddpairError):
    """Kafka cannot be reached, or refuses something."""


class TooLittleDataError(OddpairError):
    """A model cannot be fitted yet. The message says how much data it needs."""


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the choice that `word` is probably a misspelling of."""
    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, with a leading space, or nothing."""
    match = closest(word, choices)
    return f" Did you mean {match!r}?" if match else ""
