"""The settings that decide what a count means."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from oddpair.model.relations import DEFAULT_RELATIONS, RELATIONS, RelationName, Source
from oddpair.settings.base import Options, option
from oddpair.settings.units import (
    Conditions,
    Distinct,
    Listed,
    Names,
    Numbers,
    allowed_values,
    field_and_cuts,
)

Language = Literal[
    "ar", "da", "de", "en", "es", "fr", "he", "hi", "it", "ja", "ko", "nl", "no", "pl", "pt", "ru",
    "sv", "th", "tr", "uk", "zh", "none",
]  # fmt: skip


STEMMED = ("ar", "da", "de", "en", "es", "fr", "hi", "it", "nl", "no", "pl", "pt", "ru", "sv", "tr")
"""The languages that Snowball has a stemmer for."""
USUAL_LANGUAGES = ("en", "ja", "th", "zh")
"""Their stop words can be left out of any text, since only English has any in Latin letters."""


class Counting(Options):
    """What is counted. A state keeps these for life."""

    text: Names = option(
        (),
        "FIELD",
        "a field that holds text; by default `text`, unless columns or a basket are named",
    )
    columns: Names = option(
        (), "A,B", "two or more fields that each hold a category, such as a region"
    )
    numbers: Numbers = option(
        (),
        "FIELD[=CUT:CUT]",
        "a numeric field, counted in ranges that are learnt or cut where you say",
    )
    basket: Names = option((), "FIELD", "a field that lists tags, entities or products")
    by: str | None = option(
        None, "FIELD", "the field with each record's channel, community or desk", min_length=1
    )
    relations: Annotated[tuple[RelationName, ...], Listed] = option(
        (),
        "NAME,...",
        "what to count together: words, phrases, trigrams, columns, triples or basket",
    )
    count: Literal["records", "occurrences"] = option(
        "records", "records|occurrences", "whether a phrase counts once in a record, or every time"
    )
    where: Conditions = option((), "FIELD=VALUE", "count only the records with this value")
    exact_items: bool = option(False, "", "tell items apart by case and spacing")
    keep_duplicates: bool = option(False, "", "count copies and near-copies of a text too")
    language: Annotated[tuple[Language, ...], Listed, Distinct] = option(
        USUAL_LANGUAGES,
        "CODE,...",
        "the languages whose stop words are left out, or `none`; recognised by default",
    )
    stem: bool = option(False, "", "count a word's inflected forms as one, in the first --language")
    stop_words: Names = option((), "WORD,...", "more words to leave out of the counts")
    separator: str | None = option(
        None, "TEXT", "the text that separates several values in one cell", min_length=1
    )

    group_by: str | None = option(
        None,
        "FIELD",
        "join consecutive rows that have the same value in this field into one record",
        min_length=1,
    )
    missing_values: Names = option((), "VALUE,...", "placeholders that stand for an empty cell")

    @model_validator(mode="after")
    def _choose_relations(self) -> Self:
        columns = *self.columns, *self.cuts, *filter(None, [self.by])
        object.__setattr__(self, "columns", tuple(dict.fromkeys(columns)))
        if not self.item_fields:
            object.__setattr__(self, "text", ("text",))
        named = [name for name in DEFAULT_RELATIONS if self.fields_of(RELATIONS[name].source)]
        named = [name for name in named if name != "columns" or self.columns != (self.by,)]
        chosen = self.relations or named
        object.__setattr__(self, "relations", tuple(name for name in RELATIONS if name in chosen))
        for relation in map(RELATIONS.__getitem__, self.relations):
            least = relation.size if relation.source == "columns" else 1
            if len(self.fields_of(relation.source)) < least:
                fields = "a field" if least == 1 else f"at least {least} fields"
                flags = f"--{relation.source}" + " and --numbers" * bool(least > 1 and self.numbers)
                raise ValueError(f"Counting {relation.name} needs {fields} in {flags}")
        for source in {RELATIONS[name].source for name in named} - set(self._paired_sources):
            raise ValueError(f"--{source} is given, but none of the --relations uses it")
        if self.stem and (self.exact_items or set(self.language[:1]).isdisjoint(STEMMED)):
            raise ValueError(
                f"--stem needs one of {', '.join(STEMMED)} first in --language, "
                "and no --exact-items"
            )
        return self

    @property
    def guesses_language(self) -> bool:
        """Whether each text may be in a language that is not named."""
        return set(self.language) == set(USUAL_LANGUAGES)

    @property
    def item_fields(self) -> tuple[str, ...]:
        """The fields of which a record needs one."""
        return self.text + tuple(name for name in self.columns if name != self.by) + self.basket

    @property
    def by_column(self) -> int:
        """The number of the `by` field among the `columns`, which have it too."""
        return self.columns.index(str(self.by))

    @property
    def cuts(self) -> dict[str, list[float]]:
        """Each field of `numbers`, with any cuts that were given. `columns` has these too."""
        return dict(map(field_and_cuts, self.numbers))

    @property
    def conditions(self) -> dict[str, list[str]]:
        """The values that `where` allows in each field."""
        return allowed_values(self.where)

    @property
    def sources(self) -> list[Source]:
        by: list[Source] = ["columns"] if self.by else []
        return list(dict.fromkeys(self._paired_sources + by))

    @property
    def _paired_sources(self) -> list[Source]:
        return list(dict.fromkeys(RELATIONS[name].source for name in self.relations))

    def fields_of(self, source: Source) -> tuple[str, ...]:
        return {"text": self.text, "columns": self.columns, "basket": self.basket}[source]
