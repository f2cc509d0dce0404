"""Each pair of the request log's columns by DuckDB, in memory, with `millis` cut at quartiles."""

from itertools import combinations

import duckdb

from benchmarks.peers import shared

NAMED = ["region", "city", "device", "version", "payment", "status"]
COLUMNS = [*NAMED, "millis"]
PAIRS = ", ".join(f"({one}, {other})" for one, other in combinations(COLUMNS, 2))

db = duckdb.connect(config={"preserve_insertion_order": False})
types = dict.fromkeys(NAMED, "VARCHAR") | {"millis": "INT"}
source = f"read_json({shared.PATH!r}, columns = {types}, format = 'newline_delimited')"
db.execute(f"CREATE TABLE log AS FROM {source}")
(cuts,) = db.execute("SELECT quantile_disc(millis, [0.25, 0.5, 0.75]) FROM log").fetchone()
ranges = " + ".join(f"(millis >= {cut})::INT" for cut in cuts)
counts = db.execute(f"""
    SELECT concat_ws(' ', {", ".join(COLUMNS)}), count(*) AS n
    FROM (SELECT * REPLACE ({ranges} AS millis) FROM log)
    GROUP BY GROUPING SETS ({PAIRS}) ORDER BY n DESC
""").fetchall()
shared.show(len(counts), ((*pair.split(), n, n) for pair, n in counts[:20]))
