"""Items as people type them in queries and lists."""

import re

from oddpair.encode.categories import value_key
from oddpair.encode.languages import WordRules
from oddpair.model.errors import closest
from oddpair.model.relations import Source
from oddpair.settings.counting import Counting

_COMPARISON = re.compile(r"([^<>≥=]+?) ?=? ?(>=|[<>≥]) ?(\S.*)")


def spelt_out(typed: str, counting: Counting) -> str:
    """Write a range such as `millis>=420` as it is named, which is `millis=≥ 420`."""
    match = _COMPARISON.fullmatch(typed.strip())
    if not match or not closest(match[1], counting.columns, cutoff=1):
        return typed
    if column_named(typed, counting) is not None and not closest(match[1], counting.cuts, cutoff=1):
        return typed  # A category such as `age=<5`.
    return f"{match[1]}={match[2].replace('>=', '≥')} {match[3]}"


def column_named(typed: str, counting: Counting) -> int | None:
    """Return the number of the column in an item such as `breed=Pug`."""
    name, sign, _ = typed.partition("=")
    match = name if name in counting.columns else closest(name.strip(), counting.columns, cutoff=1)
    return counting.columns.index(match) if sign and match else None


def keys_named(source: Source, typed: str, rules: WordRules) -> list[list[str]]:
    """Return, for each thing that `typed` names, the keys that it may mean.

    Text may name several words. A value without its column may be in any column.
    """
    counting = rules.counting
    typed = spelt_out(typed, counting)
    exact, column = counting.exact_items, column_named(typed, counting)
    if source == "columns":
        if column is not None:
            return [[value_key(column, typed.partition("=")[2], exact=exact)]]
        return [[value_key(field, typed, exact=exact) for field in range(len(counting.columns))]]
    if column is not None:
        return [[]]
    if source == "basket":
        return [[value_key(0, typed, exact=exact)]]
    return [[key] for key in rules.typed_keys(typed)] or [[]]
