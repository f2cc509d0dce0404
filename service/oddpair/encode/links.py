"""The links in texts, as keys under which the same site or page can be recognised."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from oddpair.encode.strings import Strings
from oddpair.runtime.arrays import NO_INTS, Flags, Ints

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

MOST_LINKS = 4
"""Of one text."""
_LINK = re.compile(
    r"""
    (?<![\w@./-])
    (?: (?i:https?)://(?:[^\s/@]{1,64}@)? | (?=(?i:www)\.) | (?P<bare>) )
    (?P<host>(?:[\w-]{1,63}\.){1,8}[\w-]{1,24})(?::\d{1,5})?
    (?(bare)(?=/\w))
    (?P<path>/[^\s?\#<>"')\]]{0,500})? (?P<query>\?[^\s\#<>"')\]]{0,500})?
    """,
    re.VERBOSE,
)
_TRAILING = ".,;:!?/"
_UNNAMED = "\0"


class Links(NamedTuple):
    """One row for each key of each link. The widest key, the site's, comes first."""

    records: Ints
    keys: Ints
    """Positive hashes."""
    sites: list[str]

    def part(self, which: slice) -> "Links":
        first, end = np.searchsorted(self.records, [which.start, which.stop])
        rows = slice(first, end)
        return Links(self.records[rows] - which.start, self.keys[rows], self.sites[rows])

    def of_records(self, is_kept: Flags) -> "Links":
        rows = np.flatnonzero(is_kept[self.records])
        records = (np.cumsum(is_kept) - 1)[self.records[rows]]
        return Links(records, self.keys[rows], [self.sites[row] for row in rows])


NO_LINKS = Links(NO_INTS, NO_INTS, [])


def links_of(texts: Strings, is_wanted: Flags) -> Links:
    """Find the links in the wanted texts."""
    if not is_wanted.any():
        return NO_LINKS
    records = texts.holding(b"/", b"www")
    rows = [
        (record, link_key(name), site)
        for record in records[is_wanted[records]].tolist()
        for name, site in dict(_names(texts[record])).items()
    ]
    if not rows:
        return NO_LINKS
    owners, keys, sites = zip(*rows, strict=True)
    return Links(np.array(owners, np.int64), np.array(keys, np.int64), list(sites))


def link_key(name: str) -> int:
    return int(name[1:]) if name[:1] == _UNNAMED else xxh3_64_intdigest(name.encode()) >> 1 | 1


def unnamed_site(key: int) -> str:
    """Return what stands for a site whose name is no longer kept. It has the same `link_key`."""
    return f"{_UNNAMED}{key}"


def _names(text: str) -> Iterator[tuple[str, str]]:
    """Yield the site, the page and the whole address of each link, each with the site.

    >>> [name for name, _ in _names("See https://www.Shop.co.uk/win?ref=7, and/or 1.5/2")]
    ['shop.co.uk', 'shop.co.uk/win', 'shop.co.uk/win?ref=7']
    """
    for link in islice(_LINK.finditer(text), MOST_LINKS):
        host = link["host"].lower().removeprefix("www.")
        if site := site_of(host, is_bare=link["bare"] is not None):
            page = host + (link["path"] or "").rstrip(_TRAILING)
            for name in (site, page, page + (link["query"] or "").rstrip(_TRAILING)):
                yield name, site


@lru_cache(maxsize=4096)
def site_of(host: str, *, is_bare: bool = False) -> str | None:
    """Return the domain that a host's owner has registered, so that subdomains count as one.

    A bare name, without `http` or `www`, has to end in a real suffix.
    """
    if host.rpartition(".")[2].isdigit():
        return None if is_bare else host
    site = _suffixes(has_punycode="xn--" in host.lower()).privatesuffix(
        host, accept_unknown=not is_bare
    )
    return site or (None if is_bare else host)


@cache
def _suffixes(*, has_punycode: bool) -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList  # Slow to load, and most streams have no links.

    return PublicSuffixList(accept_encoded_idn=has_punycode)  # Encoding takes most of that time.
