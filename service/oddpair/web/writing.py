"""The requests that change a state: marks, and edits of the mute and watch lists."""

from typing import NamedTuple

from pydantic import Field, StrictBool

from oddpair.alerting.list_edits import EDIT_LISTS, ListEdit, ListName
from oddpair.alerting.marks.log import MARK, MarkCommand
from oddpair.model.output import ListedEntry, Output
from oddpair.settings.base import Options, option

LONGEST_BODY = 1 << 16


class WriteRequest(Options):
    """The body of a POST."""

    def command(self) -> tuple[str, object]:
        """Return the name and the content of the command for the state's writer."""
        raise NotImplementedError


class MarkRequest(WriteRequest):
    """A verdict on an alert."""

    alert: str = option(..., "ID", "the alert's id")
    useful: StrictBool | None = option(..., "", "false is noise, and null takes the mark back")

    def command(self) -> tuple[str, object]:
        return MARK, MarkCommand(self.alert, self.useful)


class ListRequest(WriteRequest):
    """An entry to add to a list, or to remove from it."""

    list: ListName = option(..., "LIST", "which list")
    entry: str = option(..., "ENTRY", "as in a line of its file")
    remove: StrictBool = option(False, "", "remove it, in place of adding it")

    def command(self) -> tuple[str, object]:
        return EDIT_LISTS, ListEdit(self.list, [self.entry], self.remove)


class Written(Output):
    """The answer to a POST. Its status is 202 if the change still waits for the state's writer."""

    message: str = Field(description="What was done, for a person.")


class ListedEntries(Output):
    """The entries of the mute and watch lists."""

    rows: list[ListedEntry]


class Write(NamedTuple):
    """One route that changes the state."""

    summary: str
    body: type[WriteRequest]


WRITES = {
    "marks": Write("Mark an alert as useful or as noise", MarkRequest),
    "lists": Write("Add an entry to a list, or remove it", ListRequest),
}
