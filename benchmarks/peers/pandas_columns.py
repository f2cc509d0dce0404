"""Names with breeds by pandas, in memory. Arrow reads the file on both cores."""

import pandas as pd

from benchmarks.peers import shared

COLUMNS = ["name", "breed"]

dogs = pd.read_csv(shared.PATH, usecols=COLUMNS, engine="pyarrow", dtype=str, keep_default_na=False)
joint = dogs.groupby(COLUMNS, sort=False).size().reset_index(name="observed")
# Matching spellings after the first grouping takes far less time than before it.
for column in COLUMNS:
    joint[column] = joint[column].str.lower().str.replace(r"\s+", " ", regex=True).str.strip()
joint = joint.groupby(COLUMNS, sort=False, as_index=False).sum()
names, breeds = (joint.groupby(column)["observed"].transform("sum") for column in COLUMNS)
joint["score"] = (joint["observed"] + 1) / (names * breeds / len(dogs) + 1)
joint = joint[(joint["name"] != "") & (joint["breed"] != "")]
shared.show(len(joint), joint[joint["observed"] >= 3].nlargest(20, "score").itertuples(index=False))
