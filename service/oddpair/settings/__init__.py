"""What the pipeline is set by. `commands.py` adds what each command needs beside that."""

from functools import partial
from typing import Self

from pydantic import model_validator

from oddpair.model.relations import RELATIONS, AlertKind, RelationName
from oddpair.settings import operating
from oddpair.settings.alerting import Alerting
from oddpair.settings.counting import Counting
from oddpair.settings.operating import Forgetting, Keeping
from oddpair.settings.reading import Reading
from oddpair.settings.units import milliseconds_in


class RecordSettings(Keeping, Reading, Counting):
    """Which fields of a record are read, how, and how much input is taken at once."""

    @property
    def own_memory(self) -> int:
        """The part of --memory that is not set aside for the under-occurring checks."""
        return self.memory

    @property
    def step_bytes(self) -> int:
        """How much input to take at once. Working on it takes some forty times as much."""
        return min(4 << 20, max(1 << 20, (self.own_memory - (560 << 20)) // 82))

    @property
    def fields(self) -> list[str]:
        """Every field that is read."""
        names = (
            *self.item_fields,
            self.by,
            *self.conditions,
            self.group_by,
            self.time,
            self.author,
            self.id,
            *self.show,
        )
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def required_fields(self) -> list[str]:
        """The fields whose absence from the input means that they are misspelt."""
        roles = self.model_fields_set & {"time", "author", "id"}
        wanted = (
            *self.item_fields,
            self.by,
            *self.conditions,
            self.group_by,
            *map(partial(getattr, self), roles),
            *self.show,
        )
        return [name for name in self.fields if name in wanted and name not in self.optional]

    @property
    def accepts_anything(self) -> bool:
        """Whether to go on even if most records cannot be read."""
        return set(self.item_fields) <= set(self.optional)

    @property
    def names_a_field(self) -> bool:
        return not self.model_fields_set.isdisjoint(
            ("text", "columns", "numbers", "basket", "group_by")
        )


class Settings(Forgetting, Alerting, RecordSettings):
    """All that the pipeline uses. These are also the keywords of `Oddpair`."""

    @model_validator(mode="after")
    def _alerts_are_on_counted_relations(self) -> Self:
        for kind in self.alerts or ():
            if not self.alerted(kind):
                needed = [name for name in RELATIONS if kind in RELATIONS[name].alerts]
                raise ValueError(f"--alerts {kind} needs one of the relations {', '.join(needed)}")
        kinds = {*(self.alerts or ())}
        if "ended" in kinds and kinds.isdisjoint(("emerging", "under_occurring")):
            raise ValueError("--alerts ended needs emerging or under_occurring too")
        for name in self.threshold.keys() - set(self.relations):
            raise ValueError(f"--threshold names {name}, which is not among the --relations")
        return self

    @model_validator(mode="after")
    def _examples_allow_what_is_kept(self) -> Self:
        if self.examples != "text" and (self.show or self.keep_text):
            asked = "--show" if self.show else "--keep-text"
            raise ValueError(f"{asked} keeps more than --examples {self.examples} allows")
        return self

    @model_validator(mode="after")
    def _memory_is_enough(self) -> Self:
        has_past = self.alerts != () or (self.text and not self.keep_duplicates)
        lacking = (
            operating.LEAST_MEMORY + operating.RECENT_MEMORY * bool(has_past) - self.own_memory
        )
        if lacking > 0:
            raise ValueError(
                f"These settings need --memory {(self.memory + lacking) >> 20}MiB or more. With "
                "--alerts surprising,emerging the least is 640MiB, and with --alerts none "
                "--keep-duplicates it is 512MiB"
            )
        return self

    @property
    def own_memory(self) -> int:
        return self.memory - operating.CHECKS_MEMORY * self.seeks_gaps

    @property
    def counts_memory(self) -> int:
        """The memory by which the counts size their caches."""
        return self.own_memory - operating.DETECTORS_MEMORY * (self.alerts != ())

    @property
    def counting(self) -> Counting:
        return Counting(**{name: getattr(self, name) for name in Counting.model_fields})

    @property
    def window_ms(self) -> int:
        """The window by which records are late or early. It does not follow the stream's pace."""
        return milliseconds_in(self.window or "1h")

    @property
    def seeks_gaps(self) -> bool:
        """Whether the scheduled checks for `under_occurring` run. Columns have none."""
        return any(name != "columns" for name in self.alerted("under_occurring"))

    def alerted(self, kind: AlertKind) -> list[RelationName]:
        """Return the relations on which a kind of alert is raised."""
        if self.alerts is not None and kind not in self.alerts:
            return []
        asked = self.threshold if kind == "surprising" else {}
        usual = [name for name in self.relations if kind in RELATIONS[name].alerts or name in asked]
        # Any relation can be `surprising`, so asking for that by name is never in vain.
        return usual or list(self.relations if self.alerts and kind == "surprising" else ())
