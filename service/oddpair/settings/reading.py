"""The settings for reading records and files."""

import io
from pathlib import Path
from typing import Literal

from pydantic import (
    field_validator,
)

from oddpair.settings.base import Options, option
from oddpair.settings.units import (
    Names,
    OptionalName,
)


class Reading(Options):
    """How records are read."""

    time: OptionalName = option("time", "FIELD", "the field with the record's time, or `none`")
    author: OptionalName = option("author", "FIELD", "the field with its author, or `none`")
    id: str = option("id", "FIELD", "the field that names it in examples")
    optional: Names = option((), "FIELD", "a named field that the first records may all lack")


class Formats(Options):
    """How input is laid out."""

    format: Literal["auto", "json", "csv", "text"] = option(
        "auto", "auto|json|csv|text", "JSON objects, a table, or plain text"
    )


class Files(Options):
    """How files are read."""

    encoding: str = option("utf-8", "NAME", "the encoding of the files")

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding)
        except LookupError:
            raise ValueError("there is no such encoding") from None
        return encoding


class Running(Options):
    """Where `run` puts what it cannot read."""

    dead_letters: Path | None = option(None, "FILE", "the file for records that cannot be read")
