"""`oddpair blind-test`."""

import argparse
from pathlib import Path
from random import Random

from pydantic import ValidationError

from oddpair.cli.flags import load_options
from oddpair.cli.printing import Printer
from oddpair.cli.states import open_snapshot
from oddpair.cli.terminal import counted, say
from oddpair.detectors.under_occurring.fitted import fitted_to, modelled
from oddpair.model.errors import InputError, SettingsError, TooLittleDataError
from oddpair.queries.blind.drawing import BlindKey, draw
from oddpair.queries.blind.sheet import answers_in, written
from oddpair.settings.queries import BlindOptions, ModelOptions

_SIGNIFICANT = 0.05


def main(arguments: argparse.Namespace) -> int:
    options = load_options(arguments, BlindOptions)
    sheet: Path = arguments.path
    key = options.key or Path(f"{sheet}.key")
    if key.resolve() == sheet.resolve():
        raise SettingsError("The sheet and the --key must be two files.")
    if options.score:
        _score(sheet, key, Printer(as_json=arguments.json))
    else:
        _write(sheet, key, options, arguments)
    return 0


def _write(
    sheet: Path, key_path: Path, options: BlindOptions, arguments: argparse.Namespace
) -> None:
    for path in (sheet, key_path):
        if path.exists():
            raise SettingsError(f"{path} exists. Name a new file, or add --score to score a sheet.")
        if not path.parent.is_dir():
            raise SettingsError(f"There is no folder {path.parent}.")
    model = load_options(arguments, ModelOptions)
    with open_snapshot(arguments) as snapshot:
        view = snapshot.view(ranking=model.concepts)
        relation = modelled(view, model)[0]
        rows = snapshot.missing(**dict(model) | {"of": relation}, limit=options.pairs)
        if not rows:
            raise TooLittleDataError("No pair falls short of its prediction, so there is no test.")
        fitted = fitted_to(view, relation, model.model_copy(update={"of": relation}))
        key = draw(fitted, [row.items for row in rows], Random(options.seed))
    key_path.write_text(key.model_dump_json(indent=1) + "\n", encoding="utf-8")
    sheet.write_bytes(written(key))
    say(f"{sheet} has {counted(len(rows), 'found pair')} and as many random ones.")
    say("Ask a reader of each: would you expect this source to mention the two together?")
    say(f"They write yes or no under `answer`. Keep {key_path} from them, then add --score.")


def _score(sheet: Path, key_path: Path, printer: Printer) -> None:
    from oddpair.queries.blind.scoring import scored  # scipy.stats is slow to import.

    try:
        key = BlindKey.model_validate_json(_read(key_path))
    except ValidationError:
        raise InputError(f"{key_path} is not the key of a blind test.") from None
    score = scored(key, answers_in(_read(sheet), key))
    if not printer.for_people:
        print(score.model_dump_json())
        return
    verdict = "more than" if score.p_value <= _SIGNIFICANT else "no more than"
    print(f"Yes to {score.found_yes} of {score.found} found pairs,", end=" ")
    print(
        f"and to {score.random_yes} of {score.random} random ones; {score.unanswered} unanswered."
    )
    print(f"The found pairs lead by {verdict} chance explains (p = {score.p_value:.2g}).")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
