"""What oddpair publishes. The JSON Schemas in `schemas/` are generated from these models."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from oddpair.relations import RelationName


def _unless_null(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Output(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Row(Output):
    """A pair or a triple, with its counts."""

    items: list[str] = Field(description="The items, as people wrote them.")
    fields: list[str] | None = _unless_null("For columns: the column of each item.")
    relation: RelationName
    observed: int = Field(ge=0, description="How often the items were seen together.")
    expected: float = Field(ge=0, description="How often they would be, were they independent.")
    lift: float = Field(ge=0, description="observed / expected")
    score: float = Field(ge=0, description="(observed + alpha · toward) / (expected + alpha)")
    marginals: list[int] = Field(description="The count of each item.")


class Explanation(Row):
    """A row of `explain`."""

    records: int = Field(description="How many records have been counted.")
    p_value: float = Field(ge=0, le=1, description="The chance of so many, were they independent.")
    reasons: list[str] = Field(description="Why the items did or did not raise an alert.")


class Example(Output):
    """A record behind an alert."""

    id: str | int = Field(description="Its id, or else its place among the records read, from 1.")
    time: datetime | None
    excerpt: str | None = _unless_null("A short piece of it, unless --examples is `ids`.")


class _Alert(Row):
    """A row that is worth telling someone about."""

    schema_version: Literal[1]
    id: str = Field(description="The same on any replay of the stream.")
    time: datetime | None = Field(description="The stream's time, or null if it has none.")
    p_value: float = Field(ge=0, le=1)
    summary: str = Field(description="One sentence for a person.")
    examples: list[Example] = Field(max_length=3)


class SurprisingAlert(_Alert):
    """A tuple whose score has just crossed the threshold, beyond what chance explains."""

    kind: Literal["surprising"]


class Window(Output):
    start: datetime | None
    end: datetime | None


class EmergingAlert(_Alert):
    """A story: items that go together now as they did not before.

    The most telling come first. The counts are those of the first two, within the window.
    """

    kind: Literal["emerging"]
    story: str = Field(description="Later alerts of the same story share it.")
    pairs: list[tuple[str, str]] = Field(description="The items that most of its records join.")
    window: Window
    baseline: float = Field(ge=0, description="What `observed` would be at its earlier rate.")
    authors: int = Field(description="How many wrote those records. One with none counts alone.")
    copies: int = Field(description="How many copies of those records were left out.")


Alert = Annotated[SurprisingAlert | EmergingAlert, Field(discriminator="kind")]


class DeadLetter(Output):
    """A record that could not be read, as `run` and the Python API report it."""

    reason: str
    source: str = Field(description="The file that it came from.")
    position: int = Field(description="Its first line, from 1.")
    value: str | None = _unless_null("The whole record, if it is valid Unicode.")
    value_base64: str | None = _unless_null("Otherwise, its bytes.")


def figure(value: float) -> str:
    """Write a number for a sentence: to two digits, or whole."""
    if value < 0.001:
        return "almost none"
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def phrase(items: Sequence[str], fields: Sequence[str] | None, relation: RelationName) -> str:
    """Name a tuple for a person."""
    if relation in ("phrases", "trigrams"):
        return " ".join(items)
    if fields:
        items = [f"{field}={item}" for field, item in zip(fields, items, strict=True)]
    return " + ".join(items)
