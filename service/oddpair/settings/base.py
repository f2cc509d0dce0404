"""Declaring settings, and reporting those at fault."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
)

from oddpair.errors import SettingsError, suggestion

Model = TypeVar("Model", bound=BaseModel)


def option(default: Any, value: str, description: str, **limits: Any) -> Any:
    """Declare a setting. `value` is what stands for its value in the help."""
    return Field(default, title=value, description=description, **limits)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


def flag(name: str) -> str:
    name = {"item": "with"}.get(name, name)  # Python keeps that word for itself.
    return "--" + name.replace("_", "-")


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
        raise SettingsError(f"{flag(name)} cannot be {first['input']!r}: {reason}.") from None
