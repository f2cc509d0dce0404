"""Putting spaces between the words of scripts that have none. The segmenters load on first use."""

import unicodedata
from collections.abc import Iterable

import regex

_RUN = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰﾞﾟ\u3099\u309a]+"
)
_HAN = regex.compile(r"\p{Han}+")
# Read backwards from a run: the start of a tag or a name, or of a part of a link.
_KEEPS_WHOLE = regex.compile(r"(?r)(?:[#@]|://\S{0,300}[/=_])")


def is_unspaced(text: str) -> bool:
    """Whether all of a text is in such scripts, so that it may be one word or several."""
    return bool(_RUN.fullmatch(text))


def spaced(text: str) -> str:
    return _RUN.sub(_segmented, text)


def _segmented(run: regex.Match[str]) -> str:
    if _KEEPS_WHOLE.match(run.string, max(0, run.start() - 400), run.start()):
        return f"{run[0]} " if run.string[run.start() - 1] in "#@" else run[0]
    return f" {' '.join(_words(unicodedata.normalize('NFC', run[0])))} "


def _words(run: str) -> Iterable[str]:
    """jieba knows names and new words that ICU cuts up, but only in simplified Chinese."""
    if _HAN.fullmatch(run) and _may_be_simplified(run):
        import rjieba

        return list(rjieba.cut(run))
    from icu4py.breakers import WordBreaker

    return WordBreaker(run, "und")


def _may_be_simplified(run: str) -> bool:
    """These character sets hold simplified Chinese, traditional Chinese and Japanese."""
    return _is_in(run, "gb2312") or not (_is_in(run, "big5") or _is_in(run, "shift_jis"))


def _is_in(run: str, character_set: str) -> bool:
    return b"?" not in run.encode(character_set, "replace")
