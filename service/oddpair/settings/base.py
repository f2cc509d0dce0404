"""Declaring settings, and reporting those at fault."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError

from oddpair.model.errors import SettingsError, suggestion

Model = TypeVar("Model", bound="Options")


def option(default: Any, value: str, description: str, **limits: Any) -> Any:
    """Declare a setting. `value` is what stands for its value in the help."""
    return Field(default, title=value, description=description, **limits)


class Options(BaseModel):
    """A setting of type `SecretStr | None` has no flag. Declare a NAME_file beside it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @classmethod
    def is_secret(cls, name: str) -> bool:
        return SecretStr in get_args(cls.model_fields[name].annotation)

    def secret(self, name: str) -> str | None:
        """Return a secret. Its file wins, and is read each time, so that it can be replaced."""
        path: Path | None = getattr(self, f"{name}_file")
        if path is None:
            value: SecretStr | None = getattr(self, name)
            return None if value is None else value.get_secret_value()
        try:
            if text := path.read_text(encoding="utf-8-sig").rstrip("\r\n"):
                return text
            cause = "it is empty"
        except (OSError, UnicodeError) as error:
            cause = str(error.strerror) if isinstance(error, OSError) else "it is not UTF-8"
        # The path is left out, since a secret may have been given in its place.
        raise SettingsError(f"Cannot read the file that {flag(name)}-file names: {cause}.")


def flag(name: str) -> str:
    name = {"item": "with"}.get(name, name)  # Python keeps that word for itself.
    return "--" + name.replace("_", "-")


def variable(name: str) -> str:
    return f"ODDPAIR_{name.upper()}"


def validated(model: type[Model], values: Mapping[str, Any]) -> Model:
    """Build a model, or raise a `SettingsError` that names the first setting at fault."""
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        if not first["loc"]:
            raise SettingsError(f"{reason}.") from None
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            hint = suggestion(name, model.model_fields)
            raise SettingsError(f"There is no setting {name!r}.{hint}") from None
        reason = reason[0].lower() + reason[1:].replace("nput should be", "t should be")
        if model.is_secret(name) or not model.model_fields[name].repr:
            raise SettingsError(f"The setting {name} is not valid: {reason}.") from None
        raise SettingsError(f"{flag(name)} cannot be {first['input']!r}: {reason}.") from None
