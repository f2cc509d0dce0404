// Numbers, times and items as people read them.

import { addressOf, carried } from "./address.js";
import { el } from "./dom.js";

export const SOURCES = {
  words: "text", phrases: "text", trigrams: "text",
  columns: "columns", triples: "columns", basket: "basket",
};
const UNITS = { week: 604800, day: 86400, hour: 3600, minute: 60, second: 1 };

export const whole = d3.format(",.0f");

export function figure(value) {
  if (Math.abs(value) >= 100) return whole(value);
  return value > 0 && value < 0.01 ? "<0.01" : d3.format(value < 1 ? ".2~f" : ".1~f")(value);
}

export function plural(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function moment(time) {
  const date = new Date(time);
  const clock = date.getUTCSeconds() ? ", %H:%M:%S" : d3.utcDay(date) < date ? ", %H:%M" : "";
  return d3.utcFormat(`%-d %b %Y${clock}`)(date);
}

/** A query's period, to follow on in a sentence. Each bound is a time in UTC, or a duration. */
export function when(since, until) {
  const named = (bound) => {
    const date = /^\d{4}-/.test(bound) && new Date(/T[\d:.]+$/.test(bound) ? `${bound}Z` : bound);
    return date && !isNaN(date) ? moment(date) : `${bound} back`;
  };
  return `${since ? `, from ${named(since)}` : ""}${until ? `, before ${named(until)}` : ""}`;
}

export function duration(seconds) {
  const [unit, size] = Object.entries(UNITS).find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return seconds === size ? unit : plural(seconds / size, unit);
}

export function labelled(relations) {
  return Object.fromEntries(relations.map((name) => [name, name[0].toUpperCase() + name.slice(1)]));
}

/** A row's items as queries name them. */
export function typedItems(row) {
  return row.items.map((name, place) => (row.fields?.[place] ? `${row.fields[place]}=${name}` : name));
}

/** A typed item as a record spells it: "millis=≥ 400" reads "millis ≥ 400". */
export function labelOf(item) {
  return item.replace(/^([^=]+)=(?=[<>≥] )/, "$1 ");
}

export function itemName(name, field) {
  return [field && el("bdi.field", field), el("bdi", name)];
}

export function itemLink(name, field, relation) {
  const href = addressOf("explore", { item: field ? `${field}=${name}` : name, of: relation, ...carried() });
  return el("a.item", { href }, itemName(name, field));
}

/** A row's items, as links to their partners. One that is `known` already is toned down. */
export function tuple(row, known) {
  const joint = ["phrases", "trigrams"].includes(row.relation) ? " " : el("span.joint", " + ");
  const typed = typedItems(row);
  return row.items.map((name, place) => {
    const link = itemLink(name, row.fields?.[place], row.relation);
    link.classList.toggle("known", typed[place].toLowerCase() === known?.toLowerCase());
    return [place > 0 && (joint.cloneNode?.(true) ?? joint), link];
  });
}

/** Split a text so that each mention of an item is marked. */
export function highlighted(text, items) {
  if (!items.length) return text;
  // Scripts that are written without spaces have no edges between their words.
  const letter = String.raw`[[\p{L}\p{N}]--[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{scx=Thai}]]`;
  const edge = `(?:(?<!${letter})|(?!${letter}))`;
  const names = items
    .toSorted((a, b) => b.length - a.length)
    .map((item) => item.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  return text
    .split(new RegExp(`${edge}(${names.join("|")})${edge}`, "iv"))
    .map((part, place) => (place % 2 ? el("mark", part) : part));
}
