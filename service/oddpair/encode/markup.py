"""Taking HTML, the targets of links and colour codes out of text.

No pattern crosses a NUL, which separates records.
"""

import html
import html.entities
import re

SIGNS = (b"&", b"<", b"]", b"\x1b")
"""A text that has none of these has no markup."""
_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|s|small|span|strong|sub|sup|u|wbr"
_BLOCK = (
    "article|aside|blockquote|body|br|caption|center|dd|div|dl|dt|figcaption|figure|footer|h[1-6]"
    "|head|header|hr|html|img|li|main|nav|ol|p|pre|section|table|tbody|td|th|thead|title|tr|ul"
)
_INLINE_NAMES = frozenset(_INLINE.split("|"))
# Feeds often escape twice, as in "&amp;gt;".
_ENTITY = re.compile(r"&(?:amp;){0,3}(?:(#?\w{1,32});|(amp|gt|lt|nbsp|quot)\b)")
_LINK_TARGET = re.compile(r"""\]\((?:[^()\s\0]++|\([^()\s\0]*+\))++(?: "[^"\0]{0,300}+")?\)""")
# Chats and wikis write <target|label> or [[target|label]], and forums [url=target]label[/url].
_LABELLED = r"(?:([@#])|!|[a-z]{2,10}:)[^\s|<>\[\]\0]*+\|([^<>\[\]\0\n]*+)"
_LABELLED_LINKS = re.compile(rf"<{_LABELLED}>"), re.compile(rf"\[\[{_LABELLED}\]\]")
_FORUM_TAG = re.compile(r"\[(?i:url=[^\s\[\]\0]*+|/?url)\]")
_TERMINAL_CODE = re.compile(r"\x1b\[[\d;]{0,32}[A-Za-z]")
_COLOUR = re.compile(r"\x1b\[[\d;]{0,32}[mK]")  # grep ends each colour with a K.
# Newswires write <IBM> and <Acme Corp>, so a tag needs a known name, a slash or an attribute.
_TAG = re.compile(
    rf"""<(?:
        (?:script|style)\b[^<>\0]*+>(?:[^<\0]++|<(?!/?(?:script|style)\b))*+</\w++>
      | !--(?:[^-<\0]++|-(?!->)|<(?!!--))*+-->
      | !\[CDATA\[
      | ![^<>\0]*+>
      | /([a-z][\w:-]*+)\s*+>
      | ([a-z][\w:-]*+)\s[^<>=\0]*+(?:=(?:"[^"<\0]*+"|'[^'<\0]*+')?+[^<>=\0]*+)++>
      | (?:a|img)\s[^<>=\0\n]*+=[^<>\0\n]*+(?![^\0\n])  # A summary may be cut within a tag.
      | ({_INLINE}|{_BLOCK})\s*+/?>
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def without_markup(text: str) -> str:
    """Resolve entities, drop inline tags, and turn other tags into paragraph breaks."""
    if "&" in text:
        text = _ENTITY.sub(_character, text)
    for link in _LABELLED_LINKS if "|" in text else ():
        text = link.sub(_label, text)
    if "]" in text:
        text = _FORUM_TAG.sub(" ", _LINK_TARGET.sub("]", text))
    text = _TERMINAL_CODE.sub("", text) if "\x1b" in text else text
    return _TAG.sub(_gap, text) if "<" in text else text


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _character(entity: re.Match[str]) -> str:
    name = entity[1] or entity[2]
    # `unescape` alone would also take the "&not" of "&notes;".
    known = name.startswith("#") or f"{name};" in html.entities.html5
    return html.unescape(f"&{name};") if known else f"&{name};"


def _label(link: re.Match[str]) -> str:
    sign = link[1] or ""
    return f" {sign}{link[2].removeprefix(sign)} "


def _gap(tag: re.Match[str]) -> str:
    name = tag[1] or tag[2] or tag[3] or ""
    if name.lower() not in _INLINE_NAMES:
        return "\n\n"
    # Links are often set side by side with no space between them.
    return " " if name.lower() == "a" else ""
