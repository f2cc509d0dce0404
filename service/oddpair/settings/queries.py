"""What queries can be asked. It is apart from them so that `--help` imports no numpy."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from oddpair.model.relations import AlertKind, ModelName, RelationName
from oddpair.settings.base import Options, option
from oddpair.settings.units import Columns, Conditions, Moment, allowed_values


class TopOptions(Options):
    """Which tuples, and how they are scored."""

    of: RelationName | None = option(None, "RELATION", "one relation; all by default")
    item: str | None = option(None, "ITEM", "only tuples with this item, such as breed=Pug")
    between: Columns = option((), "A,B", "only tuples of these columns, however they are linked")
    where: Conditions = option((), "FIELD=VALUE", "count only the records with this value")
    since: Moment = option(None, "WHEN", "count from then on: 24h back in the stream, or a date")
    until: Moment = option(None, "WHEN", "count up to then, likewise")
    rising: bool = option(False, "", "rank by the evidence of a rise in that period")
    alpha: float = option(1, "A", "how strongly low counts are smoothed", ge=0, le=1e12)
    toward: float = option(1, "X", "the score that they are smoothed toward", ge=0, le=1e12)
    min_count: int = option(3, "N", "the least joint count; under 3, every tuple is read", ge=1)
    limit: int = option(20, "N", "how many rows", ge=1)

    @model_validator(mode="after")
    def _rising_has_a_period(self) -> Self:
        if self.rising and not (self.since or self.until):
            raise ValueError("--rising needs a period, such as --since 24h")
        return self


class RecordOptions(Options):
    """Which records, and which page of them."""

    items: list[str] = option([], "ITEM", "each item that a record must hold", max_length=20)
    alert: str | None = option(
        None, "ID", "the records behind this alert, in place of items", min_length=1
    )
    of: RelationName | None = option(None, "RELATION", "`phrases` wants adjacent words")
    where: Conditions = option(
        (), "FIELD=VALUE", "only with this value in a column, the author or a --show field"
    )
    since: Moment = option(None, "WHEN", "from then on: 24h back in the stream, or a date")
    until: Moment = option(None, "WHEN", "up to then, likewise")
    before: int | None = option(None, "N", "only records with a lower number", ge=1)
    limit: int = option(20, "N", "how many records", ge=1, le=1_000_000)

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if self.alert and (self.items or self.of):
            raise ValueError("--alert names the items and their relation. Pass one or the other")
        return self

    @property
    def conditions(self) -> dict[str, list[str]]:
        return allowed_values(self.where)


class AlertOptions(Options):
    """Which of the stored alerts, and which page of them."""

    text: str = option("", "WORDS", "only alerts with words that begin so", max_length=1000)
    kind: Literal[AlertKind, "custom"] | None = option(None, "KIND", "one kind; all by default")
    since: Moment = option(None, "WHEN", "from then on: 24h back in the stream, or a date")
    until: Moment = option(None, "WHEN", "up to then, likewise")
    story: str | None = option(None, "ID", "only the alerts of this story")
    id: str | None = option(None, "ID", "only the alert whose id starts so")
    before: int | None = option(None, "N", "only alerts older than the one with this number", ge=1)
    limit: int = option(20, "N", "how many alerts", ge=1)


class ModelOptions(Options):
    """The model that predicts how often two items meet."""

    of: Literal["words", "basket"] | None = option(None, "words|basket", "both by default")
    model: ModelName = option("default", "NAME", "default, or the article's naive or greedy")
    links: int | None = option(
        None, "M", "linking items for a pair; 5, or 10 in the article's models", ge=1, le=100
    )
    min_records: int | None = option(
        None, "N", "leave out items in fewer records; 10, or the article's 6", ge=1, le=1 << 53
    )
    max_share: float | None = option(
        None, "X", "leave out items in this share of records; 0.9, or 0.11", gt=0, le=1
    )
    vocabulary: int | None = option(
        None, "N", "keep this many of the commonest items; 4000, or 20000", ge=10, le=1_000_000
    )
    min_count: int | None = option(
        None, "N", "the least joint count; 0, or 1 in the article's models", ge=0, le=1 << 53
    )
    concepts: bool = option(False, "", "count an established phrase as one item")


class MissingOptions(ModelOptions):
    """Which pairs, and the model that predicts them."""

    of: Literal["words", "basket", "columns"] | None = option(  # type: ignore[assignment]
        None, "words|basket|columns", "all by default"
    )
    item: str | None = option(None, "ITEM", "only pairs with this item")
    between: Columns = option((), "A,B", "only pairs of these columns, however they are linked")
    substitutes: bool = option(False, "", "list the items that stand in for each other, not gaps")
    outliers: Literal["linear", "quantile"] = option(
        "linear", "linear|quantile", "the article's models: how distance is measured"
    )
    direction: Literal["under", "over"] = option(
        "under", "under|over", "the article's models: pairs that meet too seldom or too often"
    )
    limit: int = option(20, "N", "how many rows", ge=1, le=100_000)

    @model_validator(mode="after")
    def _outliers_are_the_articles(self) -> Self:
        if self.model == "default" and (self.outliers, self.direction) != ("linear", "under"):
            raise ValueError("--outliers and --direction need --model naive or --model greedy")
        if self.substitutes and self.model != "default":
            raise ValueError("--substitutes needs the default model")
        if self.model != "default" and (self.of == "columns" or self.between):
            raise ValueError("Only the default --model works on columns")
        return self


class DigestOptions(Options):
    """Which stories."""

    since: Moment = option("24h", "WHEN", "from then on: 24h back in the stream, or a date")
    until: Moment = option(None, "WHEN", "up to then, likewise")
    limit: int = option(20, "N", "how many stories", ge=1)


class DigestFormat(Options):
    """How they are written."""

    format: Literal["text", "markdown", "html", "json"] = option(
        "text", "text|markdown|html|json", "the format"
    )


class BlindOptions(Options):
    """The test."""

    key: Path | None = option(None, "FILE", "the key, which the reader must not see; SHEET.key")
    score: bool = option(False, "", "score a filled sheet, in place of writing a new one")
    pairs: int = option(25, "N", "how many found pairs, and as many random ones", ge=1, le=1000)
    seed: int | None = option(None, "N", "gives the same sheet again")
