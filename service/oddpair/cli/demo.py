"""`oddpair demo`."""

import argparse
import json
import tempfile
from pathlib import Path

from oddpair.cli.flags import given
from oddpair.cli.printing import Printer
from oddpair.cli.run import run
from oddpair.cli.terminal import say
from oddpair.settings import Settings
from oddpair.settings.base import validated
from oddpair.streams.generated import GAP, PHRASES, STORIES, comments


def main(arguments: argparse.Namespace) -> int:
    say("This stream is generated: three days of a made-up town's comments, drawn at random.")
    say(f"Planted among them are {len(PHRASES)} set phrases and {len(STORIES)} sudden stories.")
    say(f"There is a gap too: “{GAP[0]}” and “{GAP[1]}” share a topic, but never a comment.")
    with tempfile.TemporaryDirectory(prefix="oddpair-") as folder:
        path = Path(folder, "generated.jsonl")
        path.write_text("".join(json.dumps(comment) + "\n" for comment in comments()))
        settings = validated(Settings, given(arguments, ["state"]))
        return run([path], settings, Printer(as_json=arguments.json))
