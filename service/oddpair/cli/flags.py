"""Flags, variables and the TOML file, all made from the settings models."""

import argparse
import os
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, get_origin

from pydantic.fields import FieldInfo

from oddpair.model.errors import SettingsError, closest, suggestion
from oddpair.settings.base import Model, Options, flag, validated, variable
from oddpair.settings.commands import EVERY_SETTING, refuse_misspelt
from oddpair.settings.kafka import Connecting

_PREFIX = "ODDPAIR_"
_REPEATABLE = ("alerts",)


class FlagParser(argparse.ArgumentParser):
    """An argument parser whose flags are made from the settings models."""

    def __init__(self, **options: Any) -> None:
        self._flags: list[str] = []
        super().__init__(**options, allow_abbrev=False)
        self.options: list[tuple[type[Options], str]] = []
        self._secrets: dict[str, str] = {}

    def add_argument(self, *names: str, **how: Any) -> argparse.Action:
        self._flags += (name for name in names if name.startswith("--"))
        return super().add_argument(*names, **how)

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")

    def add_options(self, model: type[Options], only: Sequence[str] = ()) -> None:
        group = self.add_argument_group(heading(model))
        for name in only or model.model_fields:
            if model.is_secret(name):
                self._secrets[flag(name)] = variable(name)
                continue
            self._flags.append(flag(name))
            self.options.append((model, name))
            group.add_argument(flag(name), dest=name, **_argument(name, model.model_fields[name]))

    def refuse(self, unknown: str) -> NoReturn:
        if not unknown.startswith("-"):
            self.error(f"{unknown!r} is not expected here")
        name = unknown.partition("=")[0]
        if name in self._secrets:
            raise SettingsError(
                f"There is no {name}, since other users can see a command's flags. "
                f"Set {self._secrets[name]}, or pass {name}-file."
            )
        hint = suggestion(name, self._flags) or f" See `{self.prog} --help`."
        raise SettingsError(f"`{self.prog}` has no option {name}.{hint}")


def heading(model: type[Options]) -> str:
    """Return the title of a model's group of flags, which is its docstring's first sentence."""
    return (model.__doc__ or "").splitlines()[0].partition(".")[0]


def described(field: FieldInfo) -> str:
    """Return a setting's description, with its default unless that is already in it."""
    shown = ",".join(field.default) if isinstance(field.default, tuple) else field.default
    is_shown = shown and isinstance(shown, str | int) and "by default" not in str(field.description)
    return f"{field.description}{f' (default: {shown})' if is_shown else ''}"


def _argument(name: str, field: FieldInfo) -> dict[str, Any]:
    common = {"help": described(field), "default": argparse.SUPPRESS}
    if field.annotation is bool:
        return {**common, "action": "store_true"}
    repeats = get_origin(field.annotation) in (tuple, dict) or name in _REPEATABLE
    return {**common, "metavar": field.title, "action": "append" if repeats else "store"}


def given(arguments: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    values = {name: getattr(arguments, name) for name in names if hasattr(arguments, name)}
    return {
        # A value of --where may itself hold commas.
        name: ",".join(value) if isinstance(value, list) and name != "where" else value
        for name, value in values.items()
    }


def load_options(arguments: argparse.Namespace, model: type[Model]) -> Model:
    """Return the options of a query, which come from flags alone."""
    return validated(model, given(arguments, model.model_fields))


def load_settings(arguments: argparse.Namespace, model: type[Model]) -> Model:
    """Return the settings that a model has. Flags win over variables, and those over the file."""
    config = arguments.config or os.environ.get(f"{_PREFIX}CONFIG")
    from_file = _from_file(Path(config)) if config else {}
    refuse_misspelt(from_file)
    values = from_file | _from_environment() | given(arguments, model.model_fields)
    own = validated(model, {name: values[name] for name in values if name in model.model_fields})
    if isinstance(own, Connecting) and own.topic is None:
        raise SettingsError("Name the topic of records with --topic.")
    return own


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise SettingsError(f"Cannot read the settings in {path}: {cause}.") from None
    return {name.replace("-", "_"): value for name, value in values.items()}


def _from_environment() -> dict[str, str]:
    values = {}
    for key, value in os.environ.items():
        name = key.removeprefix(_PREFIX).lower()
        if not key.startswith(_PREFIX) or not value:
            continue
        if name in EVERY_SETTING:
            values[name] = value
        # Others are let be: Kubernetes sets ODDPAIR_PORT for a service of that name.
        elif meant := closest(name, EVERY_SETTING, cutoff=0.8):
            raise SettingsError(f"There is no {key}. Did you mean {variable(meant)}?")
    return values
