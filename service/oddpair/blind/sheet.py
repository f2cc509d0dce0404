"""The sheet as CSV: written for a spreadsheet, and read as one saves it."""

import codecs
import csv
import io
import re

from oddpair.blind.drawing import Key
from oddpair.errors import InputError

_HEADINGS = "id", "first", "second", "answer"
_ANSWERS = dict.fromkeys(("y", "yes", "true", "1", "1.0", "x"), True)
_ANSWERS |= dict.fromkeys(("n", "no", "false", "0", "0.0"), False)
# A formula may start a cell, or follow what a spreadsheet of another locale takes to end one.
_FORMULA = re.compile(r"""(^|[;,"])(?=\s*[=+\-@＝＋－＠])""")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")


def written(key: Key) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(_HEADINGS)
    for name, question in key.questions.items():
        writer.writerow([name, *map(_inert, question.items), ""])
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel guesses another encoding.


def answers_in(sheet: bytes, key: Key) -> dict[str, bool]:
    """Return the answers by question. Rows and columns may have been moved, added or left blank."""
    answers, seen = {}, set()
    for name, answer in _cells(sheet):
        if name not in key.questions:
            raise InputError(f"The key has no question {name!r}. Is it the key of this sheet?")
        if name in seen:
            raise InputError(f"The sheet has the question {name} twice.")
        if answer and answer not in _ANSWERS:
            raise InputError(f"The answer to {name} is {answer!r}. Write yes or no.")
        seen.add(name)
        if answer:
            answers[name] = _ANSWERS[answer]
    return answers


def _inert(item: str) -> str:
    return _FORMULA.sub(r"\1'", _CONTROLS.sub(" ", item))


def _cells(sheet: bytes) -> list[tuple[str, str]]:
    # Ids and answers are ASCII, so it does no harm to misread the items of a legacy encoding.
    is_wide = sheet.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = sheet.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        try:
            table = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        except csv.Error:
            continue
        rows = [[cell.strip().lower() for cell in row] for row in table]
        # Sorting in a spreadsheet can move the headings in among the rows.
        if headings := next((row for row in rows if {"id", "answer"} <= set(row)), None):
            named = (dict(zip(headings, row, strict=False)) for row in rows if row != headings)
            return [(row["id"], row.get("answer", "")) for row in named if row.get("id")]
    raise InputError("The sheet has no columns `id` and `answer`. Save it as CSV.")
