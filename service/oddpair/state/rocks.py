"""RocksDB as a `Store`."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, cast

import rocksdict

from oddpair.model.errors import DamagedStateError, LockedStateError, StateError
from oddpair.state import inbox
from oddpair.state.base import RECOVERY

SET_ASIDE = "replaced-"
_WRITE_BUFFER = 16 << 20
_ATTEMPTS = 200
_OWN_FILES = {"rocksdict-config.json", "LOCK", "LOG", "IDENTITY", "lost+found"}
DATABASE_FILE = re.compile(
    r"CURRENT|IDENTITY|(MANIFEST|OPTIONS)-\d+(\.dbtmp)?|\d{6,}\.(sst|log|dbtmp)|LOG(\.old\.\d+)?"
)
# RocksDB pads its file numbers to six digits, and a user's 20250301.log is not one of them.
_NUMBERED_LIKE_A_DATE = re.compile(r"[1-9]\d{5,}\.log")


def holds_state(folder: Path) -> bool:
    return (folder / "CURRENT").exists()


def disk_size(folder: Path) -> int:
    return sum(_sizes(folder, "*").values())


def remove_database(folder: Path) -> None:
    """Delete a closed database and its folder, unless that holds anything else."""
    paths = list(folder.iterdir())
    if all(map(_is_database_file, paths)):
        for path in paths:
            path.unlink()
        with suppress(OSError):  # A file has been put there since.
            folder.rmdir()


def _is_database_file(path: Path) -> bool:
    is_own = path.name in _OWN_FILES or DATABASE_FILE.fullmatch(path.name)
    return bool(is_own and path.is_file() and not _NUMBERED_LIKE_A_DATE.fullmatch(path.name))


class RocksStore:
    """One RocksDB database. Open it with `writer` or `reader`."""

    def __init__(
        self,
        folder: Path,
        access: rocksdict.AccessType,
        *,
        durable: bool = True,
        through: Path | None = None,
    ) -> None:
        self.folder = folder
        self._path = str(through or folder)
        self._durable = durable
        self._staged = False
        self._unused = False
        self._cleanup = ExitStack()
        options = _options()
        with self._explained():
            self._db = rocksdict.Rdict(self._path, options, {"default": options}, access)

    @classmethod
    def writer(cls, folder: Path | None) -> Self:
        """Open or create the state in `folder`, and lock out other writers.

        With no folder, the state is temporary: it is removed on closing.
        """
        if folder is None:
            return cls._temporary()
        existed = folder.exists()
        if existed and not holds_state(folder):
            refuse_unless_empty(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StateError(f"Cannot create the folder {folder}: {error.strerror}.") from None
        store = cls(folder, rocksdict.AccessType.read_write())
        store._unused = not existed
        return store

    @classmethod
    def reader(cls, folder: Path) -> Self:
        """Open the state as of its last commit, whether or not a writer is running."""
        if not holds_state(folder):
            raise StateError(
                f"There is no state in {folder}. Pass the --state folder of a `run` or `serve`."
            )
        # A writer that flushes meanwhile removes a log, and the reader would miss its commits.
        for attempt in range(_ATTEMPTS):
            with ExitStack() as cleanup:
                before, scratch = _manifests(folder), _scratch_folder(cleanup)
                access = rocksdict.AccessType.secondary(str(scratch))
                try:
                    store = cls(folder, access, through=_linked(folder, scratch / "links"))
                except DamagedStateError:
                    if attempt > 2 and _manifests(folder) == before:
                        raise
                    continue
                if _manifests(folder) == before:
                    store._cleanup = cleanup.pop_all()
                    return store
                store.close()
        raise StateError(f"The state in {folder} changes too quickly to be read. Try again.")

    @classmethod
    def _temporary(cls) -> Self:
        with ExitStack() as cleanup:
            store = cls(_scratch_folder(cleanup), rocksdict.AccessType.read_write(), durable=False)
            store._cleanup = cleanup.pop_all()
        return store

    def get_many(self, keys: Sequence[bytes]) -> list[bytes | None]:
        with self._explained():
            return cast(list[bytes | None], self._db.get(list(keys)))

    def stage(self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes] = ()) -> None:
        # Skipping the log writes bulk data once. `commit` flushes it before referring to it.
        self._write(puts, deletes, logged=False)
        self._staged = True

    def commit(self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes] = ()) -> None:
        if self._staged and self._durable:
            with self._explained():
                self._db.flush()
        self._staged = self._unused = False
        self._write(puts, deletes, logged=self._durable)

    def erase(self, first: bytes, end: bytes) -> None:
        if self._durable:
            options = rocksdict.CompactOptions()
            options.set_bottommost_level_compaction(
                rocksdict.BottommostLevelCompaction.force_optimized()
            )
            with self._explained():
                self._db.compact_range(first, end, options)

    def ingest(self, changes: Iterable[tuple[bytes, bytes | None]], path: Path) -> None:
        """Like `commit`, for more than memory holds. The keys ascend, and None deletes.

        They pass through a file at `path`.
        """
        writer = rocksdict.SstFileWriter(_options())
        with self._explained():
            writer.open(str(path))
            for key, value in changes:
                if value is None:
                    del writer[key]
                else:
                    writer[key] = value
            writer.finish()
            options = rocksdict.IngestExternalFileOptions()
            options.set_move_files(True)
            self._db.flush()
            self._db.ingest_external_file([str(path)], options)

    def scan(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield everything, in order of key, with its checksum verified."""
        with self._explained():
            cursor = self._db.iter()
            cursor.seek_to_first()
            while cursor.valid():
                yield cursor.key(), cursor.value()
                cursor.next()
            cursor.status()

    def has_key_under(self, prefix: bytes) -> bool:
        with self._explained():
            cursor = self._db.iter()
            cursor.seek(prefix)
            return bool(cursor.valid() and cursor.key().startswith(prefix))

    def size(self) -> int:
        """Return the bytes on disk."""
        return disk_size(self.folder)

    def close(self) -> None:
        with self._cleanup:
            # Commits are durable already, and this would hide why a write has just failed.
            with suppress(Exception):
                self._db.close()
            if self._unused:  # A command that failed before its first commit leaves no trace.
                remove_database(self.folder)

    def _write(
        self, puts: Mapping[bytes, bytes], deletes: Iterable[bytes], *, logged: bool
    ) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key in deletes:
            batch.delete(key)
        for key, value in puts.items():
            batch.put(key, value)
        options = rocksdict.WriteOptions()
        options.disable_wal = not logged  # type: ignore[assignment, method-assign]
        with self._explained():
            self._db.write(batch, options)
            if logged:  # A write that syncs by itself would hold the interpreter meanwhile.
                self._db.flush_wal(sync=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rocksdict raises plain `Exception`.
            raise explain(self.folder, str(error).replace(self._path, str(self.folder))) from error


def _options() -> rocksdict.Options:
    # Raw mode, because the default unpickles what it reads.
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    # Values are packed arrays, which the pipeline caches in their unpacked form.
    options.set_compression_type(rocksdict.DBCompressionType.none())
    tables = rocksdict.BlockBasedOptions()
    tables.set_block_cache(rocksdict.Cache(8 << 20))
    # Every new file spans nearly all keys, so without a filter a read takes a block from each.
    tables.set_bloom_filter(10, False)
    options.set_block_based_table_factory(tables)
    options.set_write_buffer_size(_WRITE_BUFFER)
    options.set_max_write_buffer_number(3)
    options.set_level_zero_file_num_compaction_trigger(12)
    options.set_level_zero_slowdown_writes_trigger(40)
    options.set_level_zero_stop_writes_trigger(60)
    # A reader keeps its view only while it holds every file open.
    options.set_max_open_files(-1)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(4 << 20)
    return options


def _sizes(folder: Path, pattern: str) -> dict[str, int]:
    sizes = {}
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            sizes[path.name] = path.stat().st_size
    return sizes


def _manifests(folder: Path) -> dict[str, int]:
    return _sizes(folder, "MANIFEST-*")


def _scratch_folder(cleanup: ExitStack) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="oddpair-"))
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _linked(folder: Path, links: Path) -> Path:
    """rocksdict rewrites its settings wherever it opens, so a reader opens a folder of links."""
    links.mkdir()
    for path in folder.absolute().iterdir():
        if path.name not in _OWN_FILES:
            (links / path.name).symlink_to(path)
    return links


def refuse_unless_empty(folder: Path) -> None:
    if not folder.is_dir():
        raise StateError(f"{folder} is a file. --state takes a folder.")
    names = {path.name for path in folder.iterdir()} - _OWN_FILES
    if any(name.endswith((".sst", ".log")) for name in names) and (folder / "IDENTITY").exists():
        raise explain(folder, "Corruption: the file CURRENT is missing")
    # What is left of a first start that was killed is not in the way.
    harmless = ("MANIFEST-", "LOG.", SET_ASIDE, inbox.FOLDER)
    if any(not name.startswith(harmless) and ".dbtmp" not in name for name in names):
        raise StateError(f"{folder} holds other files. Give --state a new or empty folder.")


def explain(folder: Path, cause: str) -> StateError:
    if "/LOCK" in cause and "Permission denied" not in cause:
        return LockedStateError(
            f"The state in {folder} is locked: another oddpair is writing to it. "
            "Stop that one, or use another --state folder."
        )
    if "Corruption" in cause or "No such file" in cause:
        return DamagedStateError(f"The state in {folder} is damaged ({cause}). {RECOVERY}")
    if any(words in cause for words in ("No space left", "quota exceeded", "File too large")):
        return StateError(
            f"There is no room to write in {folder} ({cause}). Make room and start again: "
            "all that was committed is intact."
        )
    return StateError(f"The state in {folder} cannot be used: {cause}")
