"""High scores in columns and baskets that are no news, and so are not `surprising`."""

import numpy as np
import pytest

from oddpair import Oddpair
from oddpair.counts.association import Association
from tests.support.tables import Log, baskets, records_of


def surprising(records, *asked, **options):
    with Oddpair(alerts="surprising", **options) as found:
        alerts = found.feed(records)
        reasons = found.explain(*asked)[0].reasons if asked else []
        return alerts, next((each for each in reasons if each.startswith("surprising: ")), None)


def in_baskets(lists, *asked, authors=None):
    records = [{"tags": tags, "author": authors and authors[n]} for n, tags in enumerate(lists)]
    return surprising(records, *asked, basket="tags")


def with_set(*names):
    lists = baskets(3000)
    for tags in lists[500::50]:
        tags += names
    return lists


def test_a_city_and_its_region_are_no_news_but_its_own_bird_is_once():
    log = Log()
    city, bird = log.rng.integers(40, size=(2, len(log.row)))
    bird[(city == 7) & log.chance(0.5)] = 99
    records = records_of(city=city, region=[f"r{n}" for n in city // 2], bird=bird)
    (alert,), reason = surprising(records, "city=7", "r3", columns="city,region,bird")
    assert alert.items[1] == "99" and "the rule between these columns" in reason


@pytest.mark.parametrize(("noise", "verdicts"), [(0.02, 2), (0.5, 1), (1, 0)])
def test_how_closely_columns_go_together(noise, verdicts):
    rng = np.random.default_rng(0)
    one = rng.zipf(1.3, 5000) % 2000
    other = np.where(rng.random(5000) < noise, rng.integers(30, size=5000), one % 30)
    pairs, counts = np.unique([one, other], axis=1, return_counts=True)
    found = Association.of(*pairs, counts)
    assert found.is_linked + found.is_determined == verdicts


def test_a_set_of_products_is_one_alert_with_the_articles_figures():
    lists = with_set("spade", "bucket", "kite", "towel")
    (alert,), _ = in_baskets(lists)
    assert sorted([*alert.items, *alert.also]) == ["bucket", "kite", "spade", "towel"]
    assert alert.expected == pytest.approx(np.prod(alert.marginals) / alert.examples[-1].id)


def test_one_customers_repeats_alert_only_once_others_have_joined_in():
    lists = with_set("spade", "bucket")
    alerts, reason = in_baskets(lists, "spade", "bucket", authors=["shop"] * 3000)
    assert not alerts and "repeats" in reason
    (alert,), _ = in_baskets(lists, authors=["shop"] * 1500 + [*range(1, 1501)])
    assert alert.examples[-1].id > 1500


def test_variants_are_no_news_but_a_word_in_every_name_makes_none():
    alerts, reason = in_baskets(with_set("red mugs", "blue mug"), "red mugs", "blue mug")
    assert not alerts and "one kind or range" in reason
    branded = [[f"Acme {tag}" for tag in tags] for tags in with_set("spade", "bucket")]
    assert len(in_baskets(branded)[0]) == 1
