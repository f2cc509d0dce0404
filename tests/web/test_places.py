"""The page says what it shows, and its address holds the whole view."""

import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from oddpair import Oddpair, Snapshot
from oddpair.model.spreadsheets import as_csv
from oddpair.settings.web import ReportOptions
from oddpair.web import findings
from oddpair.web.report import report
from oddpair.web.source import FolderReader
from tests.support.commands import wait_for
from tests.support.stories import background, burst, records_of
from tests.web.serving import Site

FORMULA = '=1+1;@SUM("a",-2)'


def read_csv(data):
    return list(csv.reader(data.decode("utf-8-sig").splitlines()))


def test_a_day_without_a_time_counts_and_following_an_item_keeps_the_choices(page, site):
    page.goto(f"{site.url}#explore?of=basket&alpha=10")
    now = page.get_by_role("region", name="Now")
    page.get_by_label("Period").select_option("")
    page.get_by_label("From date").fill("2024-05-07")
    page.get_by_label("To date").fill("2024-05-07")
    expect(now).to_contain_text("4,800 records · 7 May 2024 to 7 May 2024, 23:59:59")
    page.goto(f"{site.url}#explore?of=words&alpha=10&since=12h&rising=true")
    now.get_by_role("link", name="otter", exact=True).first.click()
    expect(page.get_by_role("combobox", name="Search an item")).to_have_value("otter")
    assert all(part in page.url for part in ("alpha=10", "since=12h", "rising=true"))
    expect(now.get_by_role("columnheader", name="Evidence")).to_be_visible()


def test_a_period_that_ends_before_it_begins_is_called_that(page, site):
    for view in ("alerts", "explore"):
        page.goto(f"{site.url}#{view}?since=2024-05-07&until=2024-05-06")
        expect(page.get_by_text("This period ends before it begins")).to_be_visible()


def test_records_show_their_words_and_links_and_leave_the_page_when_erased(page):
    settings = {"state": "S", "alerts": "none", "show": "author,link"}
    with Oddpair(**settings) as writer:
        writer.feed(
            {"text": f"the red fox {verb}", "author": name, "link": f"https://{name}.example/1"}
            for name, verb in (("ann", "sleeps"), ("bob", "hunts"))
        )
    with Site("view", "--state", "S") as site:
        page.goto(f"{site.url}#records?items=fox")
        records = page.get_by_role("region", name="Records").locator("li")
        expect(records.locator("p")).to_have_text(["red · fox · hunts", "red · fox · sleeps"])
        expect(records.first).to_contain_text("only its counted words are kept")
        expect(records.first.get_by_role("link")).to_have_attribute("href", "https://bob.example/1")
        with Oddpair(**settings) as writer:
            writer.erase(author="bob")
        expect(records).to_have_text([re.compile("sleeps.*ann")])


def test_a_copy_in_an_author_s_records_names_its_original(page):
    text = "get free skins today and claim your prize"
    with Oddpair(state="S", alerts="none", show="author") as writer:
        writer.feed({"id": f"c-{name}", "text": text, "author": name} for name in ("ann", "bob"))
    with Site("view", "--state", "S") as site:
        page.goto(f"{site.url}#records?where=author=bob")
        records = page.get_by_role("region", name="Records").locator("li")
        expect(records).to_have_text([re.compile("A copy of record c-ann.*c-bob.*bob")])


def test_a_word_that_is_not_counted_is_not_called_rare_and_terms_are_explained(page, site):
    for word, reason in (("the", "is a stop word"), ("unheard", "not an item of any record")):
        page.goto(f"{site.url}#explore?item={word}")
        expect(page.get_by_role("region", name="All time")).to_contain_text(reason)
    page.goto(f"{site.url}#alerts?text=otter&kind=emerging")
    for name, meaning in (("By chance", "nothing to do with"), ("Usually", "earlier rate")):
        term = page.get_by_text(name, exact=True).first
        term.focus()
        assert meaning in term.evaluate("term => getComputedStyle(term, '::after').content")


def test_every_ranking_downloads_whole(page, site):
    for view, name in (("explore", "top"), ("missing", "missing")):
        page.goto(f"{site.url}/#{view}?of=words")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download CSV").first.click()
        _, *saved = read_csv(Path(download.value.path()).read_bytes())
        rows = site.ask(name, limit=1000, of="words")["rows"]
        assert [row[:2] for row in saved] == read_csv(as_csv(row["items"] for row in rows))


def test_back_returns_to_the_row_the_opened_pair_and_the_zoom(page, site):
    def centre():
        return list(map(float, re.findall(r"[-\d.]+", dot.get_attribute("transform"))))

    page.set_viewport_size({"width": 1200, "height": 500})
    page.goto(f"{site.url}#explore?of=basket")
    always = page.get_by_role("region", name="All time")
    always.get_by_role("button", name="Show more").click()
    row = always.locator("tr[data-place]").nth(40)
    row.get_by_role("button").click()
    expect(always.locator(".opened svg")).to_be_visible()
    always.get_by_role("link", name="Show its records").click()
    page.get_by_role("button", name="Show older records").click()
    expect(page.locator(".records li").nth(21)).to_be_attached()
    page.go_back()
    expect(row).to_be_in_viewport()
    expect(row.get_by_role("button")).to_have_attribute("aria-expanded", "true")

    page.goto(f"{site.url}#missing?of=basket")
    page.locator("summary").first.click()
    expect(page).to_have_url(re.compile("open=none"))
    page.reload()
    expect(page.locator("details").first).not_to_have_attribute("open", "")

    page.goto(f"{site.url}#map?of=basket")
    page.get_by_role("application").press("+")
    expect(page).to_have_url(re.compile("zoom=1.6"))
    page.get_by_role("application").press("ArrowLeft")
    dot = page.locator(".canvas circle").first
    place = centre()
    page.get_by_role("link", name="Alerts").click()
    card = page.locator(".card").nth(5)
    card.locator(".actions").get_by_role("link", name="Records").click()
    expect(page.locator(".card")).to_have_count(1)
    page.go_back()
    expect(card).to_be_in_viewport()
    page.go_back()
    expect(dot).to_have_attribute("transform", re.compile("."))
    assert centre() == pytest.approx(place, abs=1)


def test_going_back_in_the_midst_of_a_scroll_keeps_the_earlier_view_s_place(page, site):
    page.set_viewport_size({"width": 1200, "height": 500})
    page.goto(f"{site.url}#explore?of=basket&all=50&at=all+41")
    row = page.locator('[data-place="all 41"]')
    expect(row).to_be_in_viewport()
    page.goto(f"{site.url}#records?items=otter")
    page.locator(".records li").nth(15).scroll_into_view_if_needed()
    # The end of a scroll notes the place, as a click does. Here it ends as the address changes.
    page.evaluate("addEventListener('popstate', () => document.body.click())")
    page.go_back()
    expect(row).to_be_attached()
    assert re.search(r"at=all\+4\d", page.url)
    expect(row).to_be_in_viewport()


def test_a_hanging_server_is_not_live_and_its_errors_go_when_it_answers(page, site):
    def growing(route):
        state["read"] += 1
        route.fulfill(json=state)

    state, held = site.ask("state"), []
    page.route("**/api/state*", growing)
    page.goto(f"{site.url}#lists")
    expect(page.locator("#status")).to_contain_text("Live")
    page.route("**/api/state*", lambda route: held.append(route))
    page.route("**/api/top*", lambda route: route.fulfill(status=503, json={"error": "Stopping."}))
    page.get_by_role("link", name="Explore").click()
    expect(page.locator("#trouble")).to_contain_text("does not answer")
    expect(page.locator("#status")).not_to_contain_text("Live")
    expect(page.locator(".notice.error")).to_have_count(2)
    page.unroute("**/api/top*")
    page.route("**/api/state*", growing)
    expect(page.locator(".ranking table")).to_have_count(2)
    expect(page.get_by_role("alert")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")


def test_an_open_page_keeps_up_with_the_last_records(page):
    with Oddpair(alerts="emerging", state="S") as writer:
        writer.feed(records_of(background()))
        with Site("view", "--state", "S") as site:
            site.ask("top")  # Its snapshot is now older than what follows.
            (alert,) = writer.feed(records_of(burst(200, text="otter {} fountain")))
            writer.close()
            assert max(p["observed"] for p in site_chart(site)["points"]) > 0
            page.goto(f"{site.url}#explore?item=otter")
            expect(page.get_by_role("region", name="Now")).to_contain_text("fountain")
            with Oddpair(alerts="emerging", state="S") as again:
                for text in ("otter pond",) * 4:
                    again.feed(
                        {"text": f"{text} w{again.records} v{again.records} u{again.records}"}
                    )
                total = again.records
            expect(page.get_by_role("region", name="All time")).to_contain_text(
                f"{total:,} records"
            )
    assert alert.kind == "emerging"


def site_chart(site):
    wait_for(lambda: site.ask("state")["last_alert"])
    return site.ask("alerts/series", number=1)


def test_a_function_word_of_the_stream_s_own_language_is_called_a_stop_word():
    with Oddpair(alerts="none") as chat:
        chat.feed(f"Das ist nicht w{n} und auch nicht der v{n}" for n in range(30))
        view = chat.view(ranking=False)
        assert "stop word" in view.why_uncounted("Und")
        assert view.why_uncounted("w1") is None


def test_now_has_records_even_if_the_stream_ends_in_a_trickle(tmp_path):
    times = [*range(0, 7200, 2), *range(8000, 40_000, 4000)]
    with Oddpair(alerts="none", keep_duplicates=True, state="S") as writer:
        writer.feed({"text": "a goal", "time": 1_500_000_000 + time} for time in times)
    with FolderReader(tmp_path / "S") as source, Snapshot("S") as snapshot:
        assert snapshot.period(source.status().recent).records >= len(times) // 4


@pytest.mark.parametrize("most", [10_000, 10], ids=["whole", "in part"])
def test_every_name_in_a_report_leads_somewhere(page, tmp_path, monkeypatch, most):
    pairs = [("Pugsley", "Pug"), ("Boxer", "Pug"), ("Rocky", "Boxer"), (FORMULA, "Pug")]
    pairs += [(f"dog {number}", f"breed {number % 9}") for number in range(60)]
    with Oddpair(columns="name,breed", alerts="none", state="S") as dogs:
        dogs.feed([{"name": name, "breed": breed} for name, breed in pairs] * 3)
    monkeypatch.setattr(findings, "_DEPTHS", findings._DEPTHS._replace(whole=most))
    with FolderReader(tmp_path / "S") as source, Snapshot("S") as snapshot:
        found = findings.findings(Path("S"), source, snapshot, ReportOptions(partners=10))
        rows = snapshot.top(limit=1000)
    Path("r.html").write_text(report(found), "utf-8")
    page.goto(f"{(tmp_path / 'r.html').as_uri()}#explore")
    lines = page.locator("tbody th")
    page.get_by_role("button", name="Show more").click()
    expect(lines).to_have_count(50)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    headings, *saved = read_csv(Path(download.value.path()).read_bytes())
    assert headings[:2] == ["item_1", "item_2"]
    assert sorted(row[:2] for row in saved) == sorted(read_csv(as_csv(row.items for row in rows)))
    search = page.get_by_role("combobox", name="Search an item")
    for typed, count in (("boxer", 2), ("breed=Pug", 3)):
        search.fill(typed)
        search.press("Enter")
        expect(lines).to_have_count(count)
    page.get_by_role("link", name="Pugsley").click()
    expect(lines).to_have_text([re.compile("Pugsley.*Pug")])
