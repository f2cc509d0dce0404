"""Word pairs by a self-join in DuckDB, in memory."""

import duckdb

from benchmarks.peers import shared

READ = r"""
    SELECT regexp_extract_all(lower(text), '\b\pL[\pL\pN_]*(?:[&.][\pL\pN_]+)*') AS words
    FROM read_json($path, columns = {text: 'VARCHAR'}, format = 'newline_delimited')
"""
RANK = """
    CREATE TABLE held AS
        FROM (SELECT doc, unnest(words) AS word FROM docs) ANTI JOIN stops USING (word);
    CREATE TABLE words AS
        SELECT word, count(*) AS n, (row_number() OVER ())::INT AS id FROM held GROUP BY word;
    CREATE TABLE ids AS SELECT doc, id FROM held JOIN words USING (word);
    WITH pairs AS MATERIALIZED (
        SELECT a.id AS x, b.id AS y, count(*) AS n
        FROM ids a JOIN ids b ON a.doc = b.doc AND a.id < b.id GROUP BY ALL
    )
    SELECT a.word, b.word, pairs.n,
        (pairs.n + 1) / (a.n * b.n / (SELECT count(*) FROM docs) + 1) AS score,
        (SELECT count(*) FROM pairs)
    FROM pairs JOIN words a ON a.id = x JOIN words b ON b.id = y
    WHERE pairs.n >= 3 ORDER BY score DESC LIMIT 20
"""


def main():
    db = duckdb.connect(config={"preserve_insertion_order": False})
    # As text, since binding a parameter would have it import pandas.
    stops = " ".join(shared.stop_words()).replace("'", "''")
    db.execute(f"CREATE TABLE stops AS SELECT unnest(string_split('{stops}', ' ')) AS word")
    source = READ.replace("$path", repr(shared.PATH))
    if shared.SAME_WORDS:
        import pyarrow as pa

        db.register("given", pa.table({"words": list(map(shared.tokeniser(), shared.texts()))}))
        source = "FROM given"
    numbered = "SELECT (row_number() OVER ())::INT AS doc, list_distinct(words) AS words"
    db.execute(f"CREATE TABLE docs AS {numbered} FROM ({source})")
    rows = db.execute(RANK).fetchall()
    shared.show(rows[0][-1], (row[:-1] for row in rows))


main()
