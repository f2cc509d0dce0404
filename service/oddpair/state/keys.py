"""Every key of a state. A name that ends in a slash is the start of a family of keys.

Released states hold these, so none may be spelt differently without a migration.
"""

IDENTITY = b"identity"
WATERMARK = b"watermark"
RANGES = b"ranges"
LANGUAGE = b"language"

# The counts.
FLUSHED = b"folded"
BLOCKS = b"block/"
NAMES = b"names/"
JOURNAL = b"journal"
BATCHES = b"journal/"
TIME_INDEX = b"journal-marks"
EXCERPTS = b"excerpts/"

# What users have changed by hand.
EDITS = b"edits"
PUBLISHED_EDITS = b"edits-published"

# What `erase` was asked for, and its report until the old values have left the disk.
ERASURES = b"erasures"
UNPURGED = b"erasures-unpurged"

# Alerting.
ALERT_RULES = b"alert-rules"
LISTS = b"lists"
LIST_EDITS = b"lists-added"
BUDGETS = b"budgets"
STORIES = b"stories"
ALERT_LOG = b"alert-log"
MARKS = b"marks"
DETECTORS = b"detector/"
SHORTFALLS = b"under-occurring/"
SHORTFALL_TIMES = b"under-occurring-times"
STANDING_SHORTFALLS = b"under-occurring-standing/"

# How far each source has been read.
TOPICS = b"topic/"
FILES_BY_CONTENT = b"file/"
FILES_BY_PATH = b"path/"
FEED_ENTRIES = b"entry/"

# What the sinks have yet to send.
OUTBOXES = b"outbox/"
WEBHOOKS = b"webhooks"
DIGESTS = b"digests"
WEBHOOK_BACKLOGS = b"webhooks/"

# Clusters.
CLUSTER = b"cluster/"
MANIFEST = b"cluster/charter"
STAGE_PROGRESS = b"cluster/progress"
JOURNAL_DONE = b"cluster/journal-done"
PARTS = b"cluster/parts/"
INBOXES = b"cluster/inbox/"
GATHERED = b"gathered"

FOR_COUNTING = (IDENTITY, LANGUAGE, RANGES, WATERMARK, ERASURES, FLUSHED, BLOCKS, NAMES, JOURNAL)
"""The starts of the keys that a sequencer or a shard needs."""
DERIVED = (
    *(FLUSHED, BLOCKS, NAMES, JOURNAL, EXCERPTS),
    *(BUDGETS, STORIES, DETECTORS, SHORTFALLS, SHORTFALL_TIMES, STANDING_SHORTFALLS),
)
"""The starts of the keys that follow from the records alone, which `erase` makes anew."""
WITH_EXAMPLES = (ALERT_LOG, OUTBOXES, WEBHOOK_BACKLOGS)
"""The starts of the keys that hold alerts, and so quote records."""


def starting_with(prefix: bytes) -> tuple[bytes, bytes]:
    """Return the range of keys that have a prefix."""
    return prefix, prefix + b"\xff"
