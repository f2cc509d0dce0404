"""What oddpair publishes. The JSON Schemas in `schemas/` are generated from these models."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from oddpair.model.relations import ModelName, RelationName, Substitute


def _unless_null(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Output(BaseModel):
    """The base of every published model."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Row(Output):
    """A pair or a triple, with its counts."""

    items: list[str] = Field(description="The items, as people wrote them.")
    fields: list[str] | None = _unless_null(
        "The column of each item, if any has one. Others have an empty name."
    )
    relation: RelationName
    observed: int = Field(ge=0, description="How often the items were seen together.")
    expected: float = Field(ge=0, description="How often they would be, were they independent.")
    lift: float = Field(ge=0, description="observed / expected")
    score: float = Field(ge=0, description="(observed + alpha · toward) / (expected + alpha)")
    marginals: list[int] = Field(description="The count of each item.")


class RisingRow(Row):
    """A row of `top --rising`."""

    baseline: float = Field(ge=0, description="What `observed` would be at the rate outside.")
    strength: float = Field(ge=0, description="The evidence of a rise, that rows are ranked by.")


class Period(Output):
    """The part of the stream that a ranking covers."""

    start: datetime | None = Field(description="Null if the stream does not reach the period.")
    end: datetime | None = Field(description="Its last millisecond.")
    records: int = Field(ge=0, description="How many records it has.")


class _Predicted(Row):
    predicted: float = Field(ge=0, description="How often the model says that they should meet.")
    predicted_lift: float = Field(ge=0, description="predicted / expected")
    links: list[str] = Field(description="The items that link the two, strongest first.")


class MissingRow(_Predicted):
    """A row of `missing`."""

    model: ModelName
    p_value: float | None = _unless_null("Default model: the chance of so few, given `predicted`.")
    strength: float | None = _unless_null("Default model: the evidence that rows are ranked by.")
    substitute: Substitute | None = _unless_null("Default model: why one may replace the other.")
    residual: float | None = _unless_null("The article's: the distance that rows are ranked by.")


class HurdleReport(Output):
    """How well the two parts of the article's hurdle model fit."""

    relation: RelationName
    vocabulary: int = Field(description="How many items the model looks at.")
    correlation: float = Field(description="Of log lift with predicted lift, for pairs that met.")
    discrimination: float | None = Field(description="2·AUC − 1 for meeting, by predicted lift.")
    discrimination_by_count: float | None = Field(description="The same, by predicted count.")


class LinkPath(Output):
    """The two steps from the first item, through a linking item, to the second."""

    item: str
    probability_in: float = Field(description="P(link | first)")
    lift_in: float
    probability_out: float = Field(description="P(second | link)")
    lift_out: float


class Explanation(Row):
    """A row of `explain`."""

    records: int = Field(description="How many records have been counted.")
    p_value: float = Field(ge=0, le=1, description="The chance of so many, were they independent.")
    reasons: list[str] = Field(description="Why the items did or did not raise an alert.")
    model: ModelName | None = _unless_null("The model behind the fields below, if one applies.")
    probability: float | None = _unless_null("P(second | first), as observed.")
    predicted_probability: float | None = _unless_null("P(second | first), as predicted.")
    predicted: float | None = _unless_null("How often the model says that they should meet.")
    predicted_lift: float | None = _unless_null("predicted / expected")
    substitute: Substitute | None = _unless_null("Why one item may stand in for the other.")
    links: list[str] | None = _unless_null("The items that link the two, strongest first.")
    paths: list[LinkPath] | None = _unless_null("The figures of each link.")


class Example(Output):
    """A record behind an alert."""

    id: str | int = Field(description="Its id, or else its place among the records read, from 1.")
    time: datetime | None
    excerpt: str | None = _unless_null("A short piece of it, unless --examples is `ids`.")
    shown: dict[str, str] | None = _unless_null("Its values of the fields that --show names.")


class StoredRecord(Output):
    """A record, with as much as the state keeps of it. A copy has no text and no words."""

    number: int = Field(description="Its place among the records read, from 1.")
    id: str | int = Field(description="Its id, or else its number.")
    time: datetime | None
    text: str | None = _unless_null("Its text, while that is kept.")
    words: list[str] | None = _unless_null("Its counted items, unless --examples forbids that.")
    shown: dict[str, str] | None = _unless_null("Its values of the fields that --show names.")
    is_copy: bool | None = _unless_null("True if it was left out of the counts as a copy.")
    copy_of: str | int | None = _unless_null("The id of its original, unless that is forgotten.")


class _Alert(Row):
    """A row that is worth telling someone about."""

    schema_version: Literal[1]
    id: str = Field(description="The same on any replay of the stream.")
    time: datetime | None = Field(description="The stream's time, or null if it has none.")
    p_value: float = Field(ge=0, le=1)
    summary: str = Field(description="One sentence for a person.")
    where: list[str] | None = _unless_null(
        "With --by: the channels of its records, as in channel=zig. That with most comes first."
    )
    examples: list[Example] = Field(max_length=3)


class SurprisingAlert(_Alert):
    """A new phrase, or a tuple whose score has just crossed the threshold beyond chance."""

    kind: Literal["surprising"]
    pattern: Literal["new", "set"] | None = _unless_null(
        "For text: a phrase that has lately come into use (new), or one with a high score (set)."
    )
    since: datetime | None = _unless_null("For a new phrase: when it came into use.")
    also: list[str] | None = _unless_null("For a basket: the rest of the set that they are in.")


class Window(Output):
    """The span of stream time that an alert covers."""

    start: datetime | None
    end: datetime | None


class Rates(Output):
    """How often a value is in the records that have some given values, now and usually."""

    given: list[str] = Field(description="The one or two items that say which records are meant.")
    value: str = Field(description="The item whose rate among them has changed.")
    records: int = Field(ge=0, description="How many records of the window have all of `given`.")
    matches: int = Field(ge=0, description="How many of those have `value` too.")
    rate: float = Field(ge=0, le=1, description="matches / records")
    usual_rate: float = Field(ge=0, le=1, description="That rate in the recent past.")


class EmergingAlert(_Alert):
    """A story: a word that surges, or items that go together now as they did not before.

    The most telling come first. The counts are those of the first, or the first two, in the window.
    The first example is the record that tells the story best, and serves as its title.
    """

    kind: Literal["emerging"]
    story: str = Field(description="Later alerts of the same story share it.")
    turn: int = Field(1, ge=1, description="Its number among the alerts of its story.")
    pattern: Literal["pair", "word", "similar", "watched"] = Field(
        "pair",
        description="What emerged: the first two items, the first, like texts, or a --watch entry.",
    )
    pairs: list[tuple[str, str]] = Field(description="The items that most of its records join.")
    window: Window
    baseline: float = Field(ge=0, description="What `observed` would be at its earlier rate.")
    records: int | None = _unless_null("How many records hold the first two items, or are alike.")
    authors: int = Field(description="How many wrote those records. One with none counts alone.")
    copies: int = Field(description="How many copies of those records were left out.")
    rates: Rates | None = _unless_null("For columns and baskets: the rate that has risen.")


class CampaignAlert(_Alert):
    """A wave: many accounts post one text, lightly varied, or links to one page or site.

    Its items are the text's first words, or the site. `observed` counts its posts, copies included,
    and `expected` is how many there would be at their earlier rate.
    """

    kind: Literal["campaign"]
    story: str = Field(description="A later alert of the same wave shares it.")
    pattern: Literal["text", "link"] = Field(description="What the posts have in common.")
    text: str | None = _unless_null("The commonest text, unless --examples leaves texts out.")
    site: str | None = _unless_null("For a link: the domain that it leads to.")
    accounts: int = Field(description="How many authors have posted it.")
    per_minute: float = Field(ge=0, description="Its posts in a minute, over the window.")
    window: Window


class UnderOccurringAlert(_Alert, _Predicted):
    """A pair that meets far less often than predicted. The counts are those of the window."""

    kind: Literal["under_occurring"]
    pattern: Literal["gap", "quiet"] = Field(
        description="What predicts more: the other items (gap), or the pair's own past (quiet)."
    )
    window: Window
    records: int = Field(description="How many records the window has.")
    before: int | None = _unless_null("For a quiet pair: how often it met before the window.")
    story: str | None = _unless_null("With `rates`: later alerts of the same incident share it.")
    rates: Rates | None = _unless_null("For quiet columns and baskets: the rate that has fallen.")


class EndedAlert(_Alert):
    """A rise or fall in columns or baskets is over.

    The counts are those of the first two items, in the window since the rate came back. If the
    given values have stopped occurring instead, `rates.records` is 0.
    """

    kind: Literal["ended"]
    story: str = Field(description="That of the alert which told of the change.")
    began: datetime | None = Field(description="When the change began.")
    window: Window
    rates: Rates


class CustomAlert(_Alert):
    """A tuple that one of the user's own detectors has found."""

    kind: Literal["custom"]
    detector: str = Field(description="The `kind` of that detector.")
    features: dict[str, float] = Field(description="Any further figures that it gave.")


Alert = Annotated[
    SurprisingAlert
    | EmergingAlert
    | CampaignAlert
    | UnderOccurringAlert
    | EndedAlert
    | CustomAlert,
    Field(discriminator="kind"),
]


_ALERT: TypeAdapter[Alert] = TypeAdapter(Alert, config=ConfigDict(defer_build=True))


def read_alert(published: bytes) -> Alert:
    return _ALERT.validate_json(published)


class _OnBoard(Output):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    schema_version: Literal[1] = 1


class BoardRow(_OnBoard, Row):
    """A row of `top`: for all time, for the recent period, or for that with --rising."""

    section: Literal["all_time", "recent", "rising"]
    baseline: float | None = _unless_null("If rising: `observed` at the rate outside the period.")
    strength: float | None = _unless_null("If rising: the evidence that rows are ranked by.")


class BoardStory(_OnBoard, EmergingAlert):
    """The latest alert of a story that is still running."""

    section: Literal["stories"] = "stories"
    last_seen: datetime | None = Field(description="When it last had an emerging pair.")


class BoardPair(_OnBoard, UnderOccurringAlert):
    """A pair that under-occurs, as of the latest check. It is shaped like an alert."""

    section: Literal["under_occurring"] = "under_occurring"


class BoardStatus(_OnBoard):
    """What the board was worked out from."""

    section: Literal["status"] = "status"
    time: datetime | None = Field(description="The stream's time.")
    records: int = Field(description="How many records the counts hold.")
    recent: Period | None = Field(description="Null while the stream has no time.")


BoardEntry = Annotated[
    BoardRow | BoardStory | BoardPair | BoardStatus, Field(discriminator="section")
]


class ListedEntry(Output):
    """An entry of the mute list or of the watch list."""

    list: Literal["mute", "watch"]
    entry: str
    is_from_file: bool = Field(description="If so, it can be removed only by editing that file.")


class BlindScore(Output):
    """A filled sheet of `blind-test`, scored."""

    found: int = Field(description="How many found pairs were answered.")
    found_yes: int
    random: int = Field(description="How many random pairs were answered.")
    random_yes: int
    unanswered: int
    p_value: float = Field(ge=0, le=1, description="Fisher's exact test, one-sided.")


class ErasureReport(Output):
    """What `erase` has done. Erasures that were carried out together share one."""

    records: int = Field(description="How many counted records were erased.")
    duplicates: int = Field(description="How many copies were erased, which were not counted.")
    alerts: int = Field(description="How many stored alerts lost an example or an item.")
    lost_duplicates: int = Field(
        description="Copies that lost their original and stay uncounted: their words are not kept."
    )
    without_ids: int = Field(description="Records that could not be searched for an id.")


class DeadLetter(Output):
    """A record that could not be read, as `run` and the Python API report it."""

    reason: str
    source: str = Field(description="The file that it came from.")
    position: int = Field(description="Its first line, from 1.")
    value: str | None = _unless_null("The whole record, if it is valid Unicode.")
    value_base64: str | None = _unless_null("Otherwise, its bytes.")
