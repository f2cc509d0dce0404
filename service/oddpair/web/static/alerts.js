// The views of alerts: a list to search, with new ones as they come, and one alert by itself.

import { isAtTop } from "./address.js";
import { card } from "./cards.js";
import { dateRange } from "./dates.js";
import { el, failure, fill, heading, load, notice, segmented } from "./dom.js";
import { plural, typedItems, when, whole } from "./format.js";
import { KINDS } from "./kinds.js";
import { olderButton, pageThrough } from "./paging.js";
import { recordList, recordsLink } from "./records.js";
import { seenIn } from "./seen.js";

const PAGE = 15;
const MOST_CARDS = 150;
const TYPING_MS = 300;

export function alertsView(context) {
  const { api, state, asked, remember, signal } = context;
  const chosen = { text: asked.text, kind: Object.hasOwn(KINDS, asked.kind) ? asked.kind : "", since: asked.since, until: asked.until };
  const [body, kinds] = [el("div"), el("div")];
  let current, timer;

  function show(at) {
    current?.abort();
    current = new AbortController();
    const [search, until] = [{ ...chosen }, AbortSignal.any([signal, current.signal])];
    const ask = async (page) => showKinds(await api.ask("alerts", { ...search, ...page }));
    load(body, "Loading alerts…", () => pageThrough(ask, PAGE, at), (page) => feed(page, ask, search, { ...context, signal: until }));
  }

  function choose(changes) {
    // Typing on is one step for Back, not one for each letter.
    const isStep = Object.entries(changes).some(([name, value]) => name === "kind" || Boolean(value) !== Boolean(chosen[name]));
    remember({ ...Object.assign(chosen, changes), at: null }, { isStep });
    show();
  }

  function showKinds(page) {
    const offered = Object.entries(KINDS).filter(([kind]) => page.kinds.includes(kind) || kind === chosen.kind);
    if (offered.length + 1 !== kinds.querySelectorAll("input").length) {
      fill(kinds, segmented("Kind of alert", { "": "All", ...Object.fromEntries(offered) }, chosen.kind, (kind) => choose({ kind })));
    }
    return page;
  }

  const oninput = ({ target }) => (clearTimeout(timer), (timer = setTimeout(choose, TYPING_MS, { text: target.value.trim() })));
  const words = el("input", { type: "search", value: chosen.text, placeholder: "Search the alerts", "aria-label": "Search the alerts", oninput });
  show(asked.at);
  const lead = "What has begun to turn up together, what goes together oddly often, and what never meets.";
  return [heading("Alerts", lead, kinds), el("div.controls", el("div.search", words), state.now && dateRange(chosen, choose)), body];
}

function feed(first, ask, search, context) {
  const { api, state, signal, onPoll } = context;
  const [list, count, problem, empty] = [el("div.cards"), el("span"), el("div"), nothingFound(search, api)];
  const fresh = el("button.fresh", { hidden: true, onclick: () => (scrollTo(0, 0), release()) });
  const older = olderButton("Show older alerts", ask, PAGE, (page) => list.append(...cardsOf(page).filter((node) => !node.isConnected)));
  const [cards, visible, seen] = [new Map(), new Set(), api.isLive && seenIn(state)];
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) visible.delete(target);
      else (visible.add(target), target.refresh(), seen && seen.add(Number(target.dataset.place)));
    }
  });
  let [shown, latest, isBusy] = [null, first, false];

  function cardsOf({ rows, timelines, marks }) {
    return rows.map((row) => {
      if (!cards.has(row.number)) {
        const node = card({ ...row, useful: marks?.[row.alert.id] }, context);
        node.dataset.place = row.number;
        if (seen) node.classList.add(seen.has(row.number) ? "seen" : "new");
        cards.set(row.number, node);
        watcher.observe(node);
      }
      cards.get(row.number).tell(timelines[row.alert.story]);
      return cards.get(row.number);
    });
  }

  /** Show the latest answer, leaving in place the cards that it still has. */
  function release() {
    const wanted = cardsOf((shown = latest));
    for (const [number, node] of cards) {
      if (!wanted.includes(node)) (cards.delete(number), visible.delete(node), watcher.unobserve(node), node.remove());
    }
    wanted.forEach((node, place) => list.children[place] === node || list.insertBefore(node, list.children[place] ?? null));
    older.offer(shown.next);
    [empty.hidden, fresh.hidden, tally.hidden] = [wanted.length > 0, true, !wanted.length];
    fill(count, plural(shown.total, "alert"), search.text && [" with “", el("bdi", search.text), "”"], when(search.since, search.until), shown.note && `. ${shown.note}`);
  }

  async function catchUp() {
    if (!isBusy && latest.last !== state.last_alert) {
      isBusy = true;
      const limit = Math.min(MOST_CARDS, Math.max(PAGE, cards.size));
      await ask({ limit }).then((page) => ((latest = page), fill(problem)), (error) => fill(problem, failure(error, catchUp)));
      isBusy = false;
    }
    if (latest === shown) return;
    // Cards do not move under someone who is reading further down, or about to press a button.
    if (isAtTop() && !list.querySelector('.actions:hover, .actions [aria-expanded="true"]')) return release();
    const arrived = latest.rows.filter(({ number }) => number > shown.last).length;
    fill(fresh, arrived === latest.rows.length ? `↑ ${whole(arrived)} or more new alerts` : `↑ ${plural(arrived, "new alert")}`).hidden = !arrived;
  }

  const markAll = () => (seen.addAll(shown.last), cards.forEach((node) => node.classList.replace("new", "seen")));
  const tally = el("p.tally", count, seen && el("button.plain", { onclick: markAll }, "Mark all as seen"));
  release();
  onPoll(() => (catchUp(), visible.forEach((node) => node.refresh())), signal);
  signal.addEventListener("abort", () => watcher.disconnect());
  return [el("div.pinned", { "aria-live": "polite" }, fresh), problem, tally, empty, list, older];
}

function nothingFound({ text, kind, since, until }, api) {
  if (text || kind || since || until) return notice("No alert matches", api.isLive ? "Try fewer words, or a longer period." : "A report holds only the latest alerts of each kind.");
  return api.isLive ? notice("No alerts yet", "Alerts appear here as soon as they are raised.") : notice("No alerts", "Nothing has been raised.");
}

/** No record holds items that never met, so offer each one's own. */
function apart(alert) {
  const until = alert.time && new Date(Date.parse(alert.time) + 1).toISOString();
  const links = typedItems(alert).map((item) => recordsLink({ items: [item], of: alert.relation, until }, ["Records with ", el("bdi", item)]));
  return el("div.panel", notice("They did not meet", "No record in this alert's window has them together.", el("div.footer", links)));
}

export function alertView(context) {
  const { api, state, asked, onPoll } = context;
  const body = el("div.cards");
  const ask = () => api.ask("alerts", { id: asked.id || "none" });
  const show = ({ rows: [row], timelines, marks, last }) => {
    if (!row) return notice("No such alert", `This ${api.isLive ? "state" : "report"} does not hold it. It may be of another stream, or too old.`);
    const node = card({ ...row, useful: marks?.[row.alert.id] }, context, { isAlone: true });
    const retell = (page) => ((last = page.last), node.tell(page.timelines[row.alert.story]));
    retell({ last, timelines });
    node.refresh();
    // The page's header tells of a lost connection.
    onPoll(() => (node.refresh(), last !== state.last_alert && ask().then(retell, () => {})));
    if (!api.isLive) return node;
    seenIn(state).add(row.number);
    return [node, el("h2", "Its records"), row.alert.observed ? recordList(context, { alert: row.alert.id }, row.alert.items, asked.at, row.alert.examples) : apart(row.alert)];
  };
  load(body, "Loading the alert…", ask, show);
  return [el("p.tally", el("a", { href: "#alerts" }, "← All alerts")), body];
}
