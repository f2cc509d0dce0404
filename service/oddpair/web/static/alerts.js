// The view of alerts: the latest first, and new ones as they come.

import { card, KINDS } from "./cards.js";
import { el, fill, heading, load, notice, segmented } from "./dom.js";
import { plural } from "./format.js";

const PAGE = 15;
const MOST_CARDS = 150;

export function alertsView({ api, asked, remember, signal, onChange }) {
  const body = el("div");
  let current;
  const show = (kind) => {
    remember({ kind });
    current?.abort();
    current = new AbortController();
    const until = AbortSignal.any([signal, current.signal]);
    const first = () => api.ask("alerts", { kind, limit: PAGE });
    load(body, "Loading alerts…", first, (page) => feed(page, kind, api, until, onChange));
  };
  const kind = Object.hasOwn(KINDS, asked.kind) ? asked.kind : "";
  show(kind);
  const lead = "What has begun to turn up together, what goes together oddly often, and what never meets.";
  return [heading("Alerts", lead, segmented("Kind of alert", { "": "All", ...KINDS }, kind, show)), body];
}

function feed(page, kind, api, signal, onChange) {
  const list = el("div.cards");
  const fresh = el("button.fresh", { hidden: true, onclick: () => (scrollTo(0, 0), release()) });
  const older = el("button.older", { onclick: more }, "Show older alerts");
  const empty = notice(
    api.isLive ? "No alerts yet" : "No alerts",
    `Nothing${kind ? " of this kind" : ""} has been raised. ${api.isLive ? "Alerts appear here as soon as they are." : ""}`,
  );
  const visible = new Set();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) visible.add(target) && target.refresh();
      else visible.delete(target);
    }
  });
  let [held, heldCount, oldest] = [[], 0, undefined];

  // A story has one card, that of its latest alert.
  const subject = (alert) => alert.story ?? alert.id;
  const cardOf = (alert) => [...list.children].find((node) => node.subject === subject(alert));

  function made(row, isUpdate) {
    const node = Object.assign(card(row, api, isUpdate), { subject: subject(row.alert), number: row.number });
    watcher.observe(node);
    empty.hidden = true;
    return node;
  }

  function drop(node) {
    watcher.unobserve(node);
    visible.delete(node);
    node.remove();
  }

  function append({ rows }) {
    for (const row of rows) if (!cardOf(row.alert)) list.append(made(row));
    oldest = rows.at(-1)?.number;
    older.hidden = rows.length < PAGE;
  }

  async function more() {
    older.disabled = true;
    await api.ask("alerts", { kind, before: oldest, limit: PAGE }).then(append, () => {});
    older.disabled = false;
  }

  function release() {
    // If more came than were held, the cards on show no longer follow on from them.
    const kept = heldCount > held.length ? held.length : Math.max(MOST_CARDS, list.children.length);
    for (const row of held) {
      const earlier = cardOf(row.alert);
      if (earlier) drop(earlier);
      list.prepend(made(row, Boolean(earlier)));
      list.firstChild.classList.add("new");
    }
    const excess = [...list.children].filter((node, place) => place >= kept || (heldCount > held.length && node.number < held[0].number));
    excess.forEach(drop);
    if (excess.length) [oldest, older.hidden] = [list.lastChild.number, false];
    [held, heldCount, fresh.hidden] = [[], 0, true];
  }

  function arrive(rows) {
    const wanted = rows.filter(({ alert }) => !kind || alert.kind === kind);
    if (!wanted.length) return;
    [held, heldCount] = [[...held, ...wanted].slice(-PAGE), heldCount + wanted.length];
    // Cards do not move under someone who is reading further down.
    if (scrollY < 200) release();
    else fill(fresh, `↑ ${plural(heldCount, "new alert")}`).hidden = false;
  }

  append(page);
  onChange(() => visible.forEach((node) => node.refresh()), signal);
  signal.addEventListener("abort", () => watcher.disconnect());
  api.follow?.(page.last, signal, arrive);
  return [el("div.pinned", { "aria-live": "polite" }, fresh), empty, list, older];
}
