"""The settings for alerts."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oddpair.model.relations import AlertKind, RelationName
from oddpair.settings.base import Options, option
from oddpair.settings.units import Assigned, Duration, Listed, NoneIsEmpty

ExampleDetail = Literal["none", "ids", "text"]


class Alerting(Options):
    """What raises an alert."""

    alerts: Annotated[tuple[AlertKind, ...] | None, Listed, NoneIsEmpty] = option(
        None, "KIND,...|none", "the kinds of alert to raise; all by default"
    )
    threshold: Annotated[dict[RelationName, Annotated[float, Field(gt=1)]], Assigned] = option(
        {}, "RELATION=SCORE", "the score at which a relation's tuples are `surprising`"
    )
    alerts_per_day: float | None = option(
        None, "N", "aim for about this many alerts of each kind a day", gt=0
    )
    mute: Path | None = option(
        None, "FILE", "a list of words, values, patterns, sites and authors that raise no alert"
    )
    watch: Path | None = option(
        None, "FILE", "a list of the same form, whose entries alert on little evidence"
    )
    marks: Path | None = option(
        None, "FILE", "load the marks that `mark --list` has written to this file"
    )
    window: Duration | None = option(
        None,
        "DURATION",
        "the span of time that counts as now; by default it follows the stream's pace",
    )
    examples: ExampleDetail = option(
        "text",
        "none|ids|text",
        "how much of their example records alerts show, and the state keeps",
    )
    keep_text: Duration | None = option(
        None, "DURATION", "keep texts this long for `records`; by default only the latest are kept"
    )
