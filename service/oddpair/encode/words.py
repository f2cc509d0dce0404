"""What a word is, and which spellings are the same word.

These rules see chunks: pieces of text between ASCII white space, one to a line.
"""

import unicodedata
from collections.abc import Callable

import numpy as np
import regex

from oddpair.encode.unspaced import spaced

END = "\n"
BREAK = ""
"""Stands for punctuation, a number or a link: something that no phrase spans."""

_W = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_DOMAIN = r"(?i:(?:co|org|gov|ac|com)\.(?:uk|au|jp|nz)|com|net|org|gov|edu|io|js)\b"
_LINK = r"""
    (?i:https?|ftp|mailto):\S*+ | (?i:www)\.\S*+ | \]\([!-(*-~]*+
  | \b(?:https?|htt?)(?![\w-])                                   # cut short, as in a retweet
  | [\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,4}+
  | (?:[A-Za-z0-9-]{1,63}+\.){1,4}(?:[a-z]{2,6}|COM|ORG|NET)(?:/|\?\w{1,32}=)\S*+
"""
_NUMBER = rf"\p{{N}}++(?:[.,]\p{{N}}++){{0,8}}+(?!{_W})"
# As in @ada-quill, @ada.example.org, @ada@example.org and @ada:example.org, but not "@ada.Thanks".
_REST_OF_HANDLE = r"""
    (?: (?:[-.]|[@:](?=[\w-]{1,63}+\.\w)) (?!https?:|www\.) (?:[a-z\d]|(?<!\.)[A-Z]|[A-Z]{2})
        [A-Za-z\d_]*+
    ){0,8}+
"""
_HOST = r"[a-z][a-z\d-]{0,62}+(?:\.[a-z][a-z\d-]{1,62}+){2,5}+(?![\w'’])"
_WORD = rf"""
    (?=\p{{Extended_Pictographic}})\X | \p{{Regional_Indicator}}{{1,2}}+
  | \p{{L}}(?:\.\p{{L}}){{1,11}}(?!{_W})\.?                      # U.S.
  | (?<!{_W})\#(?=[\d_]{{0,32}}\p{{L}})(?:{_W}|_)++              # tags
  | (?<!{_W})@(?=[\d_]{{0,32}}\p{{L}})(?:{_W}|_)++{_REST_OF_HANDLE}
  | (?<![\w.])\.(?:NET|[Nn]et)\b
  | (?<!{_W})[A-Za-z]\#(?![\p{{L}}\#])                           # C#
  | {_HOST}
  | (?<!{_W})\$[A-Za-z]{{1,6}}(?:\.[A-Za-z])?(?!{_W})            # tickers
  | (?=[\p{{L}}\p{{N}}])(?:(?<!-)\p{{L}}-(?=\p{{L}}{{2}}))?      # T-Mobile
    {_W}++
    (?: (?: &                                                    # AT&T
          | _++
          | ['’‘`](?![sS](?!{_W}))                               # we'll, but no possessive
          | (?<=\p{{Hebrew}})"(?=\p{{Hebrew}}\b)                # a Hebrew acronym
          | (?<=\p{{L}})-(?=\d)                                  # COVID-19
          | (?<=\d)[.,](?=\d)                                    # 5.5bln
          | \.(?={_DOMAIN}) | (?<=\.\w{{2,3}})\.(?=(?:uk|au|jp|nz)\b)  # Amazon.com
        ){_W}++
    )*+
    (?:(?<=\p{{L}})(?:\+\+(?![\p{{L}}+])|\+(?!{_W}|\+)))?        # C++, Disney+
"""
# All pieces are captures of one match, since other threads can run only within a match.
_PIECES = regex.compile(
    rf"""
    (?> (?P<piece>\n|(?!ht)[A-Za-z]++(?=[,:;!?)"]?\n))
      | (?:{_LINK} | {_NUMBER}) (?P<piece>)
      | (?P<piece>{_WORD}) (?:['’‘`][sS](?!{_W}))? (?:-(?={_W}))?
      | \S (?P<piece>)
      | \s
    )*+
    """,
    regex.VERBOSE,
)
# Joiners and tags shape words and emoji; other format characters are not seen at all.
_INVISIBLE = regex.compile(r"(?V1)[\p{Cf}--[\u200b-\u200d\U000e0020-\U000e007f]]")
# No script piles up so many marks, and normalising them would take quadratic time.
_PILED_MARKS = regex.compile(r"[\p{M}ﾞﾟ]{31,}")
# NFKC would glue "TM" to the word before it, and split "´" into a space and an accent.
_BEFORE_NFKC = (
    *((sign, "*") for sign in "™℠®©\u2029"),
    *(("\u200b", " "), ("´", "'"), ("\u2010", "-"), ("\u2011", "-"), ("♯", "#")),
    ("\u0640", ""),  # The tatweel only stretches an Arabic word.
    *(("\u05be", "-"), ("\u05f3", "'"), ("\u05f4", '"')),  # Hebrew's own punctuation.
)
_SAME_IN_KEYS = (("’", "'"), ("‘", "'"), ("ʼ", "'"), ("`", "'"), ("\ufe0f", ""), ("\u0307", ""))

# What a script's writers put in or leave out as they please.
_OPTIONAL_MARKS = regex.compile(
    r"""
      [\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e8\u06ea-\u06ed]        # Arabic vowels
    | [\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7]                 # Hebrew points
    | [\u0300\u0301](?<=\p{Cyrillic}.)                                    # stress
    | \u093c(?<=[कखगजफ].)                                                 # a loan word's nukta
    | [\u200c\u200d](?<=[\p{Devanagari}\p{Arabic}].)
    """,
    regex.VERBOSE,
)
_SAME_LETTERS = (
    *((alef, "ا") for alef in "أإآٱ"),
    *(("ی", "ي"), ("ک", "ك"), ("ё", "е"), ("\u0901", "\u0902"), ("œ", "oe")),
)


def pieces(chunks: str) -> list[str]:
    """Split lines of chunks into words, with `BREAK` for what is not one and `END` after each line.

    >>> pieces("Obama's\\n(AT&T)\\n")
    ['Obama', '\\n', '', 'AT&T', '', '\\n']
    """
    if not chunks.isascii():
        chunks = END.join(_beyond_ascii(_normalised, chunks.split(END)))
    match = _PIECES.match(chunks)
    assert match, "Even an empty text matches."
    return match.captures("piece")


def folded(text: str) -> str:
    """Return the form under which spellings match, whatever their case or Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return _replaced(text.lower(), _SAME_IN_KEYS)


def loose_key(text: str) -> str:
    """Return the form under which values and headings match, whatever their spacing too."""
    text = text if text.isascii() else _visible(text).replace("\u200b", "")
    return " ".join(folded(text).split())


def word_keys(words: list[str]) -> list[str]:
    """Return the key of each word, in any language. "U.S" and "U.S." have the same."""
    text = END.join([*_beyond_ascii(_respelt, words), ""])
    return _replaced(text.lower(), (("`", "'"), ("." + END, END))).split(END)[:-1]


def _beyond_ascii(change: Callable[[str], str], lines: list[str]) -> list[str]:
    """Apply a slow change, at once, to the few lines that need it."""
    indexes = np.flatnonzero(~np.fromiter(map(str.isascii, lines), np.bool_, len(lines))).tolist()
    changed, lines = change(END.join(map(lines.__getitem__, indexes))), lines.copy()
    for index, line in zip(indexes, changed.split(END), strict=False):
        lines[index] = line
    return lines


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", spaced(_replaced(_visible(text), _BEFORE_NFKC)))


def _respelt(text: str) -> str:
    return _replaced(_OPTIONAL_MARKS.sub("", folded(text), concurrent=False), _SAME_LETTERS)


def _replaced(text: str, replacements: tuple[tuple[str, str], ...]) -> str:
    for old, new in replacements:
        text = text.replace(old, new)
    return text


def _visible(text: str) -> str:
    return _PILED_MARKS.sub("", _INVISIBLE.sub("", text))
