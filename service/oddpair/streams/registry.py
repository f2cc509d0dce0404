"""Values framed for a Confluent-compatible schema registry: a zero, a schema's id, the data."""

import io
import json
import time
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from oddpair.errors import InputError, SettingsError
from oddpair.items.records import UnreadableError
from oddpair.streams.fetching import FetchError, fetch, host_of

_FRAME = 5
_SECONDS = 10
_PAUSES = (0.2, 1.0, 3.0)
_NO_SUCH_SCHEMA = 40403

Decode = Callable[[bytes], Any]


class Registry:
    """A bad value raises `UnreadableError`. A registry that fails is no fault of the value, so
    that raises `InputError`, and the value is read again after a restart.
    """

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._name = f"The schema registry at {host_of(url)}"
        self._decoder = lru_cache(1000)(self._find_decoder)

    def decode(self, value: bytes) -> Any:
        if len(value) < _FRAME:
            raise UnreadableError("the value is too short to name a schema")
        number = int.from_bytes(value[1:_FRAME])
        decoder = self._decoder(number)
        if isinstance(decoder, str):
            raise UnreadableError(f"the value has schema {number}, which {decoder}")
        try:
            return decoder(value[_FRAME:])
        except Exception as error:  # fastavro raises whatever the wrong bytes lead to.
            cause = type(error).__name__
            raise UnreadableError(f"the value does not fit schema {number} ({cause})") from None

    def _find_decoder(self, number: int) -> Decode | str:
        """Return a schema's decoder, or why it has none."""
        found = self._get(f"schemas/ids/{number}")
        if found.get("error_code") == _NO_SUCH_SCHEMA:
            return "the registry does not have"
        kind = found.get("schemaType", "AVRO")
        if kind == "JSON":
            return json.loads
        return self._avro(found) if kind == "AVRO" else f"is {kind}, not Avro or JSON Schema"

    def _avro(self, found: dict[str, Any]) -> Decode:
        try:
            import fastavro
        except ImportError:
            raise SettingsError("Avro needs the `avro` extra: pip install fastavro") from None
        named: dict[str, Any] = {}
        try:
            for text in self._with_references(found, {}).values():
                schema = fastavro.parse_schema(json.loads(text), named)
        except (KeyError, ValueError, fastavro.schema.SchemaParseException) as error:
            raise InputError(
                f"{self._name} has a schema that is not valid Avro: {error}."
            ) from None

        def decode(data: bytes) -> Any:
            record = fastavro.schemaless_reader(stream := io.BytesIO(data), schema, None)
            if stream.tell() < len(data):
                raise BufferError
            return record

        return decode

    def _with_references(self, found: dict[str, Any], texts: dict[str, str]) -> dict[str, str]:
        """Return the text of a schema, after those of the schemas that it refers to."""
        for reference in found.get("references") or ():
            path = f"subjects/{quote(reference['subject'], '')}/versions/{reference['version']}"
            self._with_references(self._get(path), texts)
        texts[found["schema"]] = found["schema"]
        return texts

    def _get(self, path: str) -> dict[str, Any]:
        for pause in (*_PAUSES, 0):
            try:
                answer = fetch(f"{self._url}/{path}", {}, _SECONDS)
                cause = f"it answered with status {answer.status}"
                found = json.loads(answer.body)
                if "schema" in found or found["error_code"] == _NO_SUCH_SCHEMA:
                    return dict(found)
            except FetchError as error:
                cause = str(error)
            except (ValueError, KeyError, TypeError):
                cause += ", but with no schema"
            time.sleep(pause)
        raise InputError(f"{self._name} cannot be read: {cause}. Check --schema-registry.")


@cache
def registry_at(url: str) -> Registry:
    return Registry(url)
