"""The page as one file, with a state's findings inside it."""

import base64
import hashlib
import re
from graphlib import TopologicalSorter

import msgspec

from oddpair.web.page import STATIC, policy

_IMPORT = re.compile(r'^import .* from "\./(.*)";\n', re.MULTILINE)


def report(findings: object) -> str:
    library = f"/*\n{_read('vendor/d3.LICENSE')}*/\n{_read('vendor/d3.min.js')}"
    script, style = _bundle(), _read("page.css")
    # With no "<" in it, the data can neither end its element nor start a comment.
    data = msgspec.json.encode(findings).decode().replace("<", "\\u003c")
    rules = policy(f"{_hash(library)} {_hash(script)}", _hash(style), "'none'")
    parts = {
        "<title>": f'<meta http-equiv="Content-Security-Policy" content="{rules}">\n<title>',
        '<link rel="stylesheet" href="page.css">': f"<style>{style}</style>",
        '<script src="vendor/d3.min.js"></script>': f"<script>{library}</script>",
        '<script type="module" src="app.js"></script>': (
            f'<script type="application/json" id="findings">{data}</script>\n'
            f'<script type="module">{script}</script>'
        ),
    }
    return re.sub("|".join(map(re.escape, parts)), lambda tag: parts[tag[0]], _read("index.html"))


def _bundle() -> str:
    """Join the page's modules into one, each after those that it imports."""
    sources = {path.name: _read(path.name) for path in sorted(STATIC.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(text) for name, text in sources.items()})
    return "\n".join(_IMPORT.sub("", sources[name]) for name in order.static_order())


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
