"""What counts as a word and as a phrase."""

import subprocess
import sys
import unicodedata
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddpair import Oddpair
from oddpair.encode.bags import JOINED, STOP
from oddpair.encode.languages import WordRules
from oddpair.encode.stop_words import stop_words
from oddpair.encode.text import LONGEST_WORD, Tokeniser
from oddpair.encode.words import word_keys
from oddpair.settings.counting import Counting, Language
from tests.support.commands import oddpair, rows
from tests.support.plain import plain_tokens

STOP_WORDS = stop_words(Counting().language, [])
RULES = WordRules(Counting())


def tokens(texts, tokeniser=None):
    draft = (tokeniser or Tokeniser(RULES, 1000)).encode(texts)
    found = [
        (draft.keys[token], mark) for token, mark in zip(draft.tokens, draft.marks, strict=True)
    ]
    return [found[start:end] for start, end in zip(draft.starts, draft.starts[1:], strict=False)]


def shown(text):
    """Write the keys with a space where a phrase can form, and a bar where none can."""
    return "".join(("|", " ")[bool(mark & JOINED)] + key for key, mark in tokens([text])[0])[1:]


def phrases(records, **options):
    with Oddpair(keep_duplicates=True, **options) as counter:
        counter.feed(records)
        return {" ".join(row.items) for row in counter.top(of="phrases", min_count=1)}


CASES = {
    "we’ll we'll ｗｅ＇ｌｌ we´ll": "we'll we'll we'll we'll",
    "Adam D’Angelo": "adam d'angelo",
    "cafe\u0301 CAFÉ ｃａｆé": "café café café",
    "co\u00adoperate no\u00a0break": "cooperate no break",
    "Obama's plan": "obama plan",
    "one. Two.Three! four\u2029five": "one|two|three|four|five",
    "merely\nwrapped\r\nlines\n \nnew paragraph": "merely wrapped lines|new paragraph",
    "आधुनिक मानक हिन्दी। नया": "आधुनिक मानक हिन्दी|नया",
    "玛丽居里发现了镭元素": "玛丽 居里 发现 了 镭 元素",
    "臺灣總統選舉": "臺灣 總統 選舉",
    "大きな地震が発生": "大きな 地震 が 発生",
    "ฉันชอบกินข้าว": "ฉัน ชอบ กิน ข้าว",
    "G7峰会。疫情防控": "g7 峰会|疫情 防控",
    '<p>big <a href="http://x.org/?a=1&amp;b=2">red</a> <b>fox</b></p>next': "big red fox|next",
    "x &amp; y &gt; z &amp;gt; w &amp v&nbsp;u": "x|y|z|w|v u",
    "&lt;b&gt;bold&lt;/b&gt; move": "bold move",
    "<script>if (a<b) {x}</script>one <!-- a > href --><a title='x>y'>two</a>": "one|two",
    'cut short <a href="http://exa': "cut short",
    "<IBM> rose": "ibm|rose",
    '[big news](https://x.org/a_(b)_c "a title") today [sub](/r/nba)': "big news|today|sub",
    "\x1b[32mgreen light\x1b[0m": "green light",
    "see https://de.wikipedia.org/wiki/Café_Müller now": "see|now",
    "see https://zh.wikipedia.org/wiki/玛丽居里 www.x.org/a t.co/abc a@b.org now": "see|now",
    "cut http:/… htt… http: ht ... http HTTP html": "cut|http html",
    "Amazon.com bbc.co.uk": "amazon.com bbc.co.uk",
    "#tag @name $AAPL $BRK.B #北京冬奥会": "#tag @name $aapl $brk.b #北京冬奥会",
    "AT&T S&P U.S. COVID-19 G7 C++": "at&t s&p u.s covid-19 g7 c++",
    "S&P; S&amp;P; AT&amp;T COVID‑19": "s&p|s&p|at&t covid-19",
    "👨‍👩‍👧 👍🏽🇺🇸🇫🇷": "👨‍👩‍👧 👍🏽 🇺🇸 🇫🇷",
    "up 12 3.5 1,000 50% $5 ２０２２ ١٢٣ 10:30 #1 points": "up|points",
    "at 9:30am 24/7Wall 3.5/4x 1/2/2024 ends": "at|30am|7wall|4x|ends",
    "@ada.bsky.social @ada@example.social said": "@ada.bsky.social @ada@example.social said",
    "@ada:example.org @ada-quill @Ada.Thanks": "@ada:example.org @ada-quill @ada|thanks",
    "@ada: hi @bob. Bye @cy:http://x.org/a": "@ada|hi @bob|bye @cy",
    "at ada.bsky.social now": "at ada.bsky.social now",
    "see <https://x.example|quarterly report> now": "see quarterly report now",
    "&lt;mailto:a@x.org|write us&gt; <https://x.org> ok": "write us|ok",
    "<@U1|ada> <#C2|general> <@U3|@bob>": "@ada #general @bob",
    "[[https://x.org|big news]] [url=https://x.org]red fox[/url]": "big news red fox",
    "C# F#, C♯ C#/C++17": "c# f#|c# c#|c++",
    ".NET Node.js Disney+ a+b": ".net node.js disney+ a|b",
    "": "",
    "?! ... —": "",
}


@pytest.mark.parametrize(("text", "expected"), CASES.items(), ids=range(len(CASES)))
def test_words(text, expected):
    assert shown(text) == expected


def test_no_phrase_skips_a_stop_word():
    assert phrases(["thank you very much", "Adam D’Angelo"]) == {"Adam D’Angelo"}


def test_no_phrase_spans_two_fields_or_records():
    records = [{"a": "red fox", "b": "grey wolf"}, {"a": "brown bear", "b": ["owl", "bat"]}]
    assert phrases(records, text="a,b") == {"red fox", "grey wolf", "brown bear"}


def test_texts_without_words_still_count_as_records():
    with Oddpair(keep_duplicates=True) as counter:
        counter.feed(["", "?!", "the of and", "\0"])
        assert (counter.records, counter.dead_letters, counter.top(min_count=1)) == (4, [], [])


def test_the_default_stop_words_are_those_of_released_states():
    """Other words would give a new state other alerts on the same records."""
    assert (len(STOP_WORDS), zlib.crc32(" ".join(STOP_WORDS).encode())) == (1586, 2293726548)


def test_stop_words_hide_no_news():
    assert not {"fire", "bill", "state", "won", "us", "may", "安全"} & set(STOP_WORDS)
    assert {"the", "won't", "we'll", "的", "の", "และ"} <= set(STOP_WORDS)


@pytest.mark.parametrize("language", Language.__args__)
def test_every_language_has_a_list(language):
    assert (len(stop_words([language], [])) > 40) == (language != "none")


def test_stop_words_follow_the_language_and_the_user():
    text = ["der große Hund bellt"]
    assert phrases(text) == {"der große", "große Hund", "Hund bellt"}
    assert phrases(text, language="de", stop_words="BELLT") == {"große Hund"}


def test_chinese_topics_give_whole_words(data):
    oddpair("run", data / "chinese" / "topics.jsonl.gz", "--state", "s", "--alerts", "none")
    top = [row["items"] for row in rows("top", "--state", "s", "--of", "phrases", "--limit", 30)]
    assert ["疫情", "防控"] in top
    assert ["核酸", "检测"] in top
    assert sum(len(a) == len(b) == 1 for a, b in top) <= len(top) // 5


@pytest.mark.soak
def test_repetition_is_never_quadratic():
    """At this length a quadratic rule would take hours, and the cap on CPU time would end it."""
    units = ["a.", "a-", "1.", "a'", "a@", "#_", "](", "&amp;", "<a ", "<!--", "<script>", '<a b="']
    units += ["\u0301\u0316", "\u0f73", "🇺", "👨\u200d", "居", "ก", "ア", "://x/居"]
    units += ["<ab:c|", "[[ab:|", "[url=", "@a.", "@a@", "l'", "ab.", "WHO ", "c#"]
    program = f"""
import resource
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
from oddpair.encode.languages import WordRules
from oddpair.encode.text import Tokeniser
from oddpair.settings.counting import Counting
rules = WordRules(Counting(language="fr,tr"))
for unit in {units!a}:
    Tokeniser(rules, 1000).encode(["a" + unit * (500_000 // len(unit))])
"""
    subprocess.run([sys.executable, "-c", program], check=True)


FRAGMENTS = [
    *"aB1 \n\r\0.&;#@$<>'’-_/:=[]()\"é\u0301居のก👨\u200d🇺",
    "http://",
    "<a ",
    "amp",
    "9:3",
    "<!--",
]
TEXTS = st.one_of(st.text(), st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))


@settings(max_examples=400)
@given(st.lists(TEXTS, min_size=1, max_size=5))
def test_a_text_has_the_same_tokens_in_any_company(texts):
    forgetful = Tokeniser(RULES, 4)
    together = tokens(texts)
    assert together == [tokens([text], forgetful)[0] for text in texts]
    for found in together:
        assert not (found and found[0][1] & JOINED)
        for key, mark in found:
            assert key.split() == [key]
            assert len(key) <= 4 * LONGEST_WORD
            assert not key.isdecimal()
            assert mark & STOP or key not in STOP_WORDS


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["WHO", "IT", "it", "NHS", "A", "Ada", "@ada", "7", "x,", "\n", "\n\n"])
    )
)
def test_acronyms_are_those_of_the_plain_rules(words):
    text = " ".join(words)
    assert [key for key, _ in tokens([text])[0]] == list(filter(None, plain_tokens(text)))


@settings(max_examples=300)
@given(st.text(st.characters(categories=["L", "Zs"], max_codepoint=0x24F)))
def test_the_unicode_form_changes_no_key(text):
    assert shown(unicodedata.normalize("NFD", text)) == shown(text)
    keys = [key for key, _ in tokens([text])[0]]
    assert word_keys(keys) == keys
