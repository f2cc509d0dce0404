"""The first article's data, through the command line."""

import csv
import gzip
import random

from tests.support.commands import assert_valid, rows

PUGS = [
    ("Pug", 36, 0.445, 25.605),
    ("Pugsley", 27, 0.479, 18.928),
    ("Puggy", 11, 0.148, 10.45),
    ("Mugsy", 18, 1.575, 7.38),
    ("Pugsly", 7, 0.091, 7.331),
]
SNOWIES = [
    ("American Eskimo Dog", 14, 0.439, 10.424),
    ("Maltese", 47, 5.997, 6.861),
    ("Bichon Frise", 10, 1.648, 4.155),
    ("West Highland White Terrier", 4, 0.303, 3.837),
    ("Maltese Crossbreed", 8, 1.476, 3.635),
]


def test_both_tables_of_the_article(data):
    alerts = rows("run", data / "dogs" / "dogs.csv.gz", "--columns", "name,breed", "--state", "S")
    assert_valid("alert", alerts)
    assert ["Pugsley", "Pug"] in [alert["items"] for alert in alerts]
    for item, column, table in (("breed=Pug", 0, PUGS), ("name=Snowy", 1, SNOWIES)):
        found = rows("top", "--state", "S", "--with", item, "--limit", 5)
        assert_valid("row", found)
        assert table == [
            (
                row["items"][column],
                row["observed"],
                round(row["expected"], 3),
                round(row["score"], 3),
            )
            for row in found
        ]
    explained = rows("explain", "breed=pug", "PUGSLEY", "--state", "S")
    assert_valid("explanation", explained)
    assert [(row["items"], row["fields"], row["observed"]) for row in explained] == [
        (["Pugsley", "Pug"], ["name", "breed"], 27)
    ]


def test_shuffled_columns_raise_at_most_one_alert(data, tmp_path):
    with gzip.open(data / "dogs" / "dogs.csv.gz", "rt", newline="") as file:
        dogs = [(row["name"], row["breed"]) for row in csv.DictReader(file)]
    columns = [random.Random(at).sample([dog[at] for dog in dogs], len(dogs)) for at in (0, 1)]
    with (tmp_path / "shuffled.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("name", "breed"), *zip(*columns, strict=True)])
    assert len(rows("run", "shuffled.csv", "--columns", "name,breed")) <= 1
