"""The one settings model behind flags, `ODDPAIR_*` variables, TOML files and the Python API."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from oddpair.errors import SettingsError, suggestion
from oddpair.relations import DEFAULT_RELATIONS, RELATIONS, AlertKind, RelationName, Source
from oddpair.units import (
    Address,
    Assigned,
    Conditions,
    Distinct,
    Duration,
    Listed,
    Names,
    NoneIsEmpty,
    OptionalName,
    Topic,
    milliseconds_in,
)

Language = Literal[
    "da", "de", "en", "es", "fr", "it", "ko", "nl", "no", "pt", "ru", "sv", "tr", "zh", "none"
]
LEAST_MEMORY = 512 << 20
DEFAULT_STATE = Path("oddpair-state")

Model = TypeVar("Model", bound=BaseModel)


def option(default: Any, value: str, description: str, **limits: Any) -> Any:
    """Declare a setting. `value` is what stands for its value in the help."""
    return Field(default, title=value, description=description, **limits)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Counting(Options):
    """What is counted. A state keeps these for life."""

    text: Names = option((), "FIELD", "a field of text; `text` where no field is named at all")
    columns: Names = option((), "A,B", "two or more categorical fields")
    basket: Names = option((), "FIELD", "a field that lists tags, entities or products")
    relations: Annotated[tuple[RelationName, ...], Listed] = option(
        (), "NAME,...", "words, phrases, trigrams, columns, triples or basket"
    )
    count: Literal["records", "occurrences"] = option(
        "records", "records|occurrences", "whether a phrase counts once in a record, or every time"
    )
    where: Conditions = option((), "FIELD=VALUE", "count only the records with this value")
    exact_items: bool = option(False, "", "tell items apart by case and spacing")
    keep_duplicates: bool = option(False, "", "count copies and near-copies of a text too")
    language: Annotated[tuple[Language, ...], Listed, Distinct] = option(
        ("en",), "CODE,...", "the languages whose stop words are left out, or `none`"
    )
    stop_words: Names = option((), "WORD,...", "further words to leave out")
    separator: str | None = option(
        None, "TEXT", "what stands between several values in one cell", min_length=1
    )

    @model_validator(mode="after")
    def _choose_relations(self) -> Self:
        if not self.item_fields:
            object.__setattr__(self, "text", ("text",))
        named = [name for name in DEFAULT_RELATIONS if self.fields_of(RELATIONS[name].source)]
        chosen = self.relations or named
        object.__setattr__(self, "relations", tuple(name for name in RELATIONS if name in chosen))
        for relation in map(RELATIONS.__getitem__, self.relations):
            least = relation.size if relation.source == "columns" else 1
            if len(self.fields_of(relation.source)) < least:
                fields = "a field" if least == 1 else f"at least {least} fields"
                raise ValueError(f"Counting {relation.name} needs {fields} in --{relation.source}")
        for source in {RELATIONS[name].source for name in named} - set(self.sources):
            raise ValueError(f"--{source} is given, but none of the --relations uses it")
        return self

    @property
    def item_fields(self) -> tuple[str, ...]:
        return self.text + self.columns + self.basket

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values that `where` allows in each field."""
        allowed: dict[str, list[str]] = {}
        for name, _, value in (condition.partition("=") for condition in self.where):
            allowed.setdefault(name.strip(), []).append(value)
        return allowed

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(RELATIONS[name].source for name in self.relations))

    def fields_of(self, source: Source) -> tuple[str, ...]:
        return {"text": self.text, "columns": self.columns, "basket": self.basket}[source]


class Reading(Options):
    """How records are read."""

    time: OptionalName = option("time", "FIELD", "the field with the record's time, or `none`")
    author: OptionalName = option("author", "FIELD", "the field with its author, or `none`")
    id: str = option("id", "FIELD", "the field that names it in examples")
    optional: Names = option((), "FIELD", "a named field that the first records may all lack")


class Alerting(Options):
    """What raises an alert."""

    alerts: Annotated[tuple[AlertKind, ...] | None, Listed, NoneIsEmpty] = option(
        None, "KIND,...|none", "the kinds of alert to raise; all by default"
    )
    threshold: Annotated[dict[RelationName, Annotated[float, Field(gt=1)]], Assigned] = option(
        {}, "RELATION=SCORE", "the score at which a relation's tuples are `surprising`"
    )
    alerts_per_day: float | None = option(
        None, "N", "let about this many alerts of each kind through in a day", gt=0
    )
    mute: Path | None = option(None, "FILE", "items and authors that raise no alert, one to a line")
    watch: Path | None = option(None, "FILE", "items that alert on less evidence, one to a line")
    window: Duration = option("1h", "DURATION", "how long `now` is")
    examples: Literal["none", "ids", "text"] = option(
        "text", "none|ids|text", "what alerts show, and the state keeps, of example records"
    )


class Keeping(Options):
    """Where the counts are kept."""

    state: Path | None = option(None, "DIR", "the state folder")
    memory: ByteSize = option(ByteSize(1 << 30), "SIZE", "the most memory to use; 1GiB by default")

    @field_validator("memory")
    @classmethod
    def _enough(cls, memory: ByteSize) -> ByteSize:
        if memory < LEAST_MEMORY:
            raise ValueError("the least is 512MiB")
        return memory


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


class Connecting(Options):
    """Where Kafka is."""

    brokers: Annotated[tuple[Address, ...], Listed] = option(
        ("localhost:9092",), "HOST:PORT,...", "the Kafka brokers", min_length=1
    )
    topic: Topic | None = option(None, "TOPIC", "the topic of records")


class Serving(Options):
    """What `serve` publishes, and where."""

    alerts_topic: Topic | None = option(None, "TOPIC", "the topic of alerts; TOPIC.alerts")
    dead_letter_topic: Topic | None = option(
        None, "TOPIC", "the topic for records that cannot be read; TOPIC.dead-letters"
    )
    name: str | None = option(
        None, "NAME", "the consumer group and transactional id; oddpair.TOPIC.ALERTS_TOPIC"
    )
    listen: Address = option("127.0.0.1:9464", "HOST:PORT", "where /metrics and the probes are")


class Settings(Serving, Connecting, Running, Files, Formats, Keeping, Alerting, Reading, Counting):
    @model_validator(mode="after")
    def _alerts_are_on_counted_relations(self) -> Self:
        for kind in self.alerts or ():
            if not self.watched(kind):
                needed = [name for name in RELATIONS if kind in RELATIONS[name].alerts]
                raise ValueError(f"--alerts {kind} needs one of the relations {', '.join(needed)}")
        for name in self.threshold.keys() - set(self.relations):
            raise ValueError(f"--threshold names {name}, which is not among the --relations")
        return self

    @property
    def counting(self) -> Counting:
        return Counting(**{name: getattr(self, name) for name in Counting.model_fields})

    @property
    def fields(self) -> list[str]:
        """Every field that is read."""
        names = (*self.item_fields, *self.conditions, self.time, self.author, self.id)
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def required_fields(self) -> list[str]:
        """The fields whose absence from the input means that they are misspelt."""
        named = [getattr(self, key) for key in Reading.model_fields if key in self.model_fields_set]
        wanted = (*self.item_fields, *self.conditions, *named)
        return [name for name in self.fields if name in wanted and name not in self.optional]

    @property
    def names_a_field(self) -> bool:
        return not self.model_fields_set.isdisjoint(("text", "columns", "basket"))

    @property
    def window_ms(self) -> int:
        return milliseconds_in(self.window)

    def watched(self, kind: AlertKind) -> list[RelationName]:
        """Return the relations on which a kind of alert is raised."""
        if self.alerts is not None and kind not in self.alerts:
            return []
        asked = self.threshold if kind == "surprising" else {}
        usual = [name for name in self.relations if kind in RELATIONS[name].alerts or name in asked]
        # Any relation can be `surprising`, so asking for that by name is never in vain.
        return usual or list(self.relations if self.alerts and kind == "surprising" else ())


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
