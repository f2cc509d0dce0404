"""The manual's table of settings. `make schemas` writes it at the end of docs/settings.md."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from oddpair.cli.commands import COMMANDS
from oddpair.cli.flags import FlagParser, described, heading
from oddpair.settings.base import Options, flag
from oddpair.settings.commands import holds_settings

_HEAD = "| Setting | Meaning | Commands |\n|---|---|---|\n"


def with_table(page: str) -> str:
    """Return the page with a current table in place of the one that ends it."""
    return page.partition(_HEAD)[0] + _HEAD + "".join(_rows())


def _rows() -> Iterator[str]:
    commands: dict[type[Options], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for command in sorted(COMMANDS, key=lambda command: command not in ("run", "serve")):
        COMMANDS[command].add_arguments(parser := FlagParser())
        for model, name in parser.options:
            commands[model][name].append(command)
    for model in filter(holds_settings, commands):
        yield f"| **{heading(model)}** | | |\n"
        for name, users in commands[model].items():
            field = model.model_fields[name]
            usage = f"`{flag(name)} {field.title}".strip() + "`"
            cells = (usage, described(field), ", ".join(users))
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text("utf-8")), "utf-8")
