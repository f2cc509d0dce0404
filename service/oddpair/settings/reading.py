"""The settings for reading records and files."""

import io
from pathlib import Path
from typing import Literal, Self

from pydantic import field_validator, model_validator

from oddpair.settings.base import Options, option
from oddpair.settings.units import Names, OptionalName, Urls, check_url, milliseconds_in

Dates = Literal["auto", "day-first", "month-first", "serial", "days", "epoch"]


class Reading(Options):
    """How records are read."""

    time: OptionalName = option("time", "FIELD", "the field with the record's time, or `none`")
    dates: Dates = option(
        "auto",
        "day-first|month-first|serial|days|epoch",
        "how to read a date such as 01/02/2024, or a time that is a bare number",
    )
    basket_cells: Literal["auto", "items", "amounts"] = option(
        "auto",
        "items|amounts",
        "whether a number in --basket is an item, or an amount of its column",
    )
    author: OptionalName = option(
        "author", "FIELD", "the field with the record's author, or `none`"
    )
    id: str = option("id", "FIELD", "the field with the record's id")
    show: Names = option(
        (), "FIELD", "a field to keep, and show with examples and records; a feed's link by default"
    )
    optional: Names = option(
        (), "FIELD", "a named field that is rare, so that its absence is no error"
    )


class Formats(Options):
    """How input is laid out."""

    format: Literal["auto", "json", "csv", "text"] = option(
        "auto", "auto|json|csv|text", "whether the input is JSON, a table or plain text"
    )
    schema_registry: str | None = option(
        None, "URL", "the registry for a topic's Avro or JSON Schema values", repr=False
    )

    @model_validator(mode="after")
    def _registry_is_a_url(self) -> Self:
        if self.schema_registry is not None:
            check_url(self.schema_registry, "--schema-registry")
        return self


class Files(Options):
    """How files and feeds are read."""

    encoding: str = option("utf-8", "NAME", "the encoding of the files")
    sheet: str | None = option(
        None, "NAME", "the sheet of a workbook to read, if several have the named fields"
    )
    records: str | None = option(
        None, "PATH", "where a JSON document lists its records, as in data.items", min_length=1
    )
    line_pattern: str | None = option(
        None, "REGEX", "a pattern for each line, whose named groups are the fields", min_length=1
    )
    feed: Urls = option((), "URL", "an RSS or Atom feed to poll", repr=False)
    poll: str = option("5m", "DURATION|once", "how often to fetch each feed")

    @model_validator(mode="after")
    def _feeds_are_urls(self) -> Self:
        for url in self.feed:
            check_url(url, "--feed")
        return self

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if self.records and self.line_pattern:
            raise ValueError("--records is for JSON and --line-pattern for text. Pass only one")
        return self

    @field_validator("line_pattern")
    @classmethod
    def _has_groups(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            import regex

            try:
                names = regex.compile(pattern).groupindex
            except regex.error as error:
                raise ValueError(f"it is not a regular expression ({error})") from None
            if not names:
                raise ValueError("it has no named group, such as (?P<text>.*)")
        return pattern

    @field_validator("poll")
    @classmethod
    def _period(cls, poll: str) -> str:
        if poll != "once" and milliseconds_in(poll) < 1000:
            raise ValueError("the least is 1s")
        return poll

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
