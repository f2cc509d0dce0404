// The records behind a tuple, an alert or a bar of a chart.

import { addressOf } from "./address.js";
import { el, heading, load, notice } from "./dom.js";
import { highlighted, labelOf, moment, SOURCES, when } from "./format.js";
import { olderButton, pageThrough } from "./paging.js";

const RECORDS = 20;

export function recordsLink(query, text) {
  return el("a.button", { href: addressOf("records", query) }, text);
}

export function recordsView({ api, state, asked }) {
  const { items, of, since, until, where, at } = asked;
  const joint = ["phrases", "trigrams"].includes(of) ? " " : " + ";
  const scope = [items.length > 0 && ["With ", el("bdi", items.map(labelOf).join(joint))], where && [" where ", el("bdi", labelOf(where))], when(since, until), ". The newest come first."];
  const marked = items.map((item) => (["columns", "triples"].includes(of) ? item.slice(item.indexOf("=") + 1) : labelOf(item)));
  return [heading("Records", scope), recordList({ api, state }, { items, of, since, until, where }, marked, at)];
}

/** An alert's `examples` still have their texts when the journal has only the words. */
export function recordList({ api, state }, query, marked, at, examples = []) {
  const ask = (page) => api.ask("records", { ...query, ...page });
  const hasTexts = state.relations.some((name) => SOURCES[name] === "text");
  const quoted = (record) => hasTexts && record.text == null && examples.find(({ id, time }) => id === record.id && time === record.time)?.excerpt;
  const lines = ({ rows }) => rows.map((record) => recordLine({ ...record, text: quoted(record) || record.text }, marked, hasTexts));
  const show = (page) => {
    if (!page.rows.length) return notice("No records", "No record matches. Forgotten records are not listed, and copies are listed only for a campaign or an author.");
    const list = el("ul.examples", lines(page));
    const older = olderButton("Show older records", ask, RECORDS, (more) => list.append(...lines(more)));
    older.offer(page.next);
    return [list, older];
  };
  const node = el("section.panel.records", { "aria-label": "Records" });
  load(node, "Finding the records…", () => pageThrough(ask, RECORDS, at), show);
  return node;
}

/** An alert's example, or a stored record. One whose text is not kept shows its counted words. */
export function recordLine(record, marked, hasTexts) {
  const text = record.excerpt ?? record.text ?? record.words?.join(" · ");
  const isWords = record.text == null && record.words;
  const body = text != null && el(isWords ? "p.words" : "p", { dir: "auto" }, highlighted(text, marked));
  const original = record.copy_of == null ? "a forgotten record" : ["record ", el("bdi", String(record.copy_of))];
  return el("li", { "data-place": record.number }, body, record.is_copy && el("p.words", "A copy of ", original), recordSource(record, hasTexts && Boolean(isWords) && " · only its counted words are kept"));
}

export function recordSource({ id, time, shown }, ...more) {
  const fields = Object.entries(shown ?? {}).map(([name, value]) => [" · ", shownValue(name, value)]);
  return el("small.source", time && `${moment(time)} · `, "record ", el("bdi", String(id).replace(/^record /, "")), fields, more);
}

/** Only a web address is a link, and it shows where it leads. */
function shownValue(name, value) {
  if (!/^https?:\/\/\S+$/i.test(value) || !URL.canParse(value)) return [el("bdi", name), "\u00a0", el("bdi.value", value)];
  const { href, host } = new URL(value);
  return el("a.outside", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, `${host} ↗`);
}
