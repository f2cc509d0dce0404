"""What a word is, and which spellings are the same word.

These rules see chunks: pieces of text between ASCII white space, one to a line.
"""

import unicodedata

import regex

END = "\n"
BREAK = ""
"""Stands for punctuation, a number or a link: something that no phrase spans."""

_W = r"[\p{L}\p{M}\p{N}\u200c\u200d]"
_LINK = r"""
    (?i:https?|ftp)://[!-~]*+ | (?i:www)\.[!-~]*+ | \]\([!-(*-~]*+
  | [\w.+-]{1,64}+@[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,4}+
  | (?:[A-Za-z0-9-]{1,63}+\.){1,4}[a-z]{2,6}/[!-~]*+
"""
_NUMBER = rf"\p{{N}}++(?:[.,:/]\p{{N}}++){{0,8}}+(?!{_W})"
_WORD = rf"""
    (?=\p{{Extended_Pictographic}}|\p{{Regional_Indicator}})\X
  | \p{{L}}(?:\.\p{{L}}){{1,11}}(?!{_W})\.?                      # U.S.
  | (?<!{_W})[\#@](?=[\d_]{{0,32}}\p{{L}})(?:{_W}|_)++           # tags and names
  | (?<!{_W})\$[A-Za-z]{{1,6}}(?:\.[A-Za-z])?(?!{_W})            # tickers
  | (?=[\p{{L}}\p{{N}}])(?:(?<!-)\p{{L}}-(?=\p{{L}}{{2}}))?      # T-Mobile
    {_W}++
    (?: (?: &                                                    # AT&T
          | _++
          | ['’‘`](?![sS](?!{_W}))                               # we'll, but no possessive
          | (?<=\p{{L}})-(?=\d)                                  # COVID-19
          | (?<=\d)[.,](?=\d)                                    # 5.5bln
          | \.(?=(?i:com|net|org)\b)                             # Amazon.com
        ){_W}++
    )*+
    (?:\+\+(?!{_W}))?                                            # C++
"""
_PIECE = regex.compile(
    rf"""
      (?P<word>\n|[A-Za-z]++(?=[,:;!?)"]?\n))
    | {_LINK} | {_NUMBER}
    | (?P<word>{_WORD}) (?:['’‘`][sS](?!{_W}))? (?:[-‐](?={_W}))?
    | \S
    """,
    regex.VERBOSE,
)
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ーｰﾞﾟ\u3099\u309a]+"
)
# Joiners and tags shape words and emoji; other format characters are not seen at all.
_INVISIBLE = regex.compile(r"(?V1)[\p{Cf}--[\u200b-\u200d\U000e0020-\U000e007f]]")
_UNSEEN = regex.compile(r"(?V1)[\p{Cf}--[\u200c\u200d\U000e0020-\U000e007f]]")
# NFKC would glue "TM" to the word before it, and split "´" into a space and an accent.
_BEFORE_NFKC = (("™", "*"), ("℠", "*"), ("®", "*"), ("©", "*"), ("\u200b", " "), ("´", "'"))
_SAME_IN_KEYS = (("’", "'"), ("‘", "'"), ("ʼ", "'"), ("`", "'"), ("\ufe0f", ""), ("\u0307", ""))


def pieces(chunks: str) -> list[str]:
    """Split lines of chunks into words, with `BREAK` for what is not one and `END` after each line.

    >>> pieces("Obama's\\n(AT&T)\\n")
    ['Obama', '\\n', '', 'AT&T', '', '\\n']
    """
    if not chunks.isascii():
        chunks = _replaced(_INVISIBLE.sub("", chunks), _BEFORE_NFKC)
        chunks = unicodedata.normalize("NFKC", _UNSPACED.sub(_segmented, chunks))
    return _PIECE.findall(chunks)


def folded(text: str) -> str:
    """Return the form under which spellings match, whatever their case or Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return _replaced(text.lower(), _SAME_IN_KEYS)


def loose_key(text: str) -> str:
    """Return the form under which values and headings match, whatever their spacing too."""
    return " ".join(folded(text if text.isascii() else _UNSEEN.sub("", text)).split())


def word_keys(words: list[str]) -> list[str]:
    """Return the key of each word. "U.S" and "U.S." have the same."""
    return folded("".join(word + END for word in words)).replace("." + END, END).split(END)[:-1]


def _replaced(text: str, replacements: tuple[tuple[str, str], ...]) -> str:
    for old, new in replacements:
        text = text.replace(old, new)
    return text


def _segmented(run: regex.Match[str]) -> str:
    from icu4py.breakers import WordBreaker  # Loads ICU, which spaced scripts do not need.

    words = " ".join(WordBreaker(unicodedata.normalize("NFC", run[0]), "und"))
    is_tag = run.string[run.start() - 1 : run.start()] in ("#", "@")
    return f"{run[0]} " if is_tag else f" {words} "
