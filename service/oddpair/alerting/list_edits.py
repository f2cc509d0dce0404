"""Entries that the page and the commands add to the lists, which the state keeps."""

from typing import Literal

import msgspec

from oddpair.alerting.entries import entry_of, objection
from oddpair.alerting.lists import LISTS, Lists
from oddpair.alerting.rules import RULES
from oddpair.encode.languages import WordRules
from oddpair.encode.strings import check_typed
from oddpair.model.errors import SettingsError
from oddpair.model.output import ListedEntry
from oddpair.state import keys
from oddpair.state.inbox import Handlers
from oddpair.state.values import Transaction, Value
from oddpair.stream.edits import log_edit

ListName = Literal["mute", "watch"]
EDIT_LISTS = "edit-lists"
LONGEST_ENTRY = 500
MOST_ADDED = 10_000
_NAMES: tuple[ListName, ...] = ("mute", "watch")
_ADDED = Value(keys.LIST_EDITS, Lists)


class ListEdit(msgspec.Struct):
    """A request to add entries to a list, or to remove them."""

    name: ListName
    entries: list[str]
    remove: bool = False

    def __post_init__(self) -> None:
        for entry in self.entries:
            check_typed(entry)


def with_added(files: Lists, transaction: Transaction) -> Lists:
    added = transaction.read(_ADDED)
    return Lists(*(tuple(dict.fromkeys(getattr(files, n) + getattr(added, n))) for n in _NAMES))


def listed_entries(transaction: Transaction) -> list[ListedEntry]:
    lists, added = transaction.read(LISTS), transaction.read(_ADDED)
    own = {name: set(getattr(added, name)) for name in _NAMES}
    return [
        ListedEntry(list=name, entry=entry, is_from_file=entry not in own[name])
        for name in _NAMES
        for entry in getattr(lists, name)
    ]


def edit_list(edit: ListEdit, transaction: Transaction, rules: WordRules) -> str:
    """Change a list from the next batch on, and say what was done. Twice is the same as once.

    Raises `SettingsError`, and changes nothing, if any entry cannot be added or removed.
    """
    name, entries = edit.name, list(dict.fromkeys(" ".join(each.split()) for each in edit.entries))
    listed, added = (getattr(transaction.read(value), name) for value in (LISTS, _ADDED))
    changed = [entry for entry in entries if (entry in listed) == edit.remove]
    for entry in changed:
        if edit.remove and entry not in added:
            raise SettingsError(f"{entry!r} is in the file that --{name} names. Remove it there.")
        if not edit.remove and (why := _why_not(entry, name, transaction, rules)):
            raise SettingsError(f"{entry[:80]!r} cannot go on the {name} list: {why}.")
    if not edit.remove and len(added) + len(changed) > MOST_ADDED:
        raise SettingsError(f"Over {MOST_ADDED:,} entries need a file, which --{name} names.")
    for value, own in ((LISTS, listed), (_ADDED, added)):
        kept = tuple(e for e in own if e not in changed) if edit.remove else (*own, *changed)
        transaction.write(value, msgspec.structs.replace(transaction.read(value), **{name: kept}))
    if changed:
        log_edit(transaction, EDIT_LISTS, ListEdit(name, changed, edit.remove))
    states = ("no longer", "not") if edit.remove else ("now", "already")
    return " ".join(
        f"“{entry}” is {states[entry not in changed]} on the {name} list." for entry in entries
    )


def list_handlers(transaction: Transaction, rules: WordRules) -> Handlers:
    """Return what takes `oddpair mute` and `oddpair watch` from a state's inbox."""
    decode = msgspec.json.Decoder(ListEdit).decode
    return {EDIT_LISTS: lambda command: edit_list(decode(command), transaction, rules)}


def _why_not(entry: str, name: ListName, transaction: Transaction, rules: WordRules) -> str | None:
    if not 0 < len(entry) <= LONGEST_ENTRY:
        return f"an entry has 1 to {LONGEST_ENTRY} characters"
    has_authors = transaction.read(RULES).author is not None
    return objection(
        entry_of(entry, rules), rules, has_authors=has_authors, is_muting=name == "mute"
    )
