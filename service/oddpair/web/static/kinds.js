// What a card says of each kind of alert.

import { el } from "./dom.js";
import { figure, tuple, typedItems, whole } from "./format.js";

export const KINDS = {
  emerging: "Emerging",
  campaign: "Campaign",
  surprising: "Surprising",
  under_occurring: "Under-occurring",
  ended: "Ended",
  custom: "Custom",
};

export function badgeOf({ kind, detector }) {
  return detector ?? KINDS[kind] ?? kind;
}

/** A story in text is titled by its first example, which is the record that tells it best. */
export function titleOf({ kind, pattern, relation, examples }) {
  return kind === "emerging" && pattern !== "watched" && relation === "words" && examples[0]?.excerpt ? examples[0] : null;
}

export function subjectOf(alert) {
  return hasHistory(alert) ? tuple(alert) : el("bdi", alert.site ?? alert.items.join(" "));
}

/** The counts leave out copies and links, so a campaign has no history. Nor need a watched entry be an item. */
export function hasHistory({ kind, pattern }) {
  return kind !== "campaign" && pattern !== "watched";
}

/** A story's counts are those of its first item, or its first two. */
export function countedNote({ kind, items, pattern, rates }) {
  const counted = items.slice(0, pattern === "word" ? 1 : 2).map((name, place) => [place > 0 && " with ", el("bdi", name)]);
  return (kind === "emerging" || Boolean(rates)) && items.length > counted.length && [rates && "The chart shows ", counted];
}

/** What could go on a list to mute or watch this alert. Several words need all of them in a record. */
export function entriesOf(alert) {
  if (alert.pattern === "watched") return alert.items;
  const items = typedItems(alert).map((item) => item.replaceAll("*", "\\*"));
  if (alert.kind === "campaign") return [alert.site ?? items.join(" ")];
  const together = { words: items.slice(0, 2), phrases: items, trigrams: items }[alert.relation] ?? [];
  return [...new Set([together.join(" "), ...items, ...(alert.where ?? []).slice(0, 3)])].filter(Boolean);
}

/** Each figure by its name, which terms.js may explain. */
export function figuresOf(alert) {
  if (alert.rates) return ratesOf(alert.rates);
  if (alert.kind === "campaign") return { Accounts: whole(alert.accounts), Posts: whole(alert.observed), "Per minute": figure(alert.per_minute) };
  const features = Object.entries(alert.features ?? {}).map(([name, value]) => [name, figure(value)]);
  return {
    Observed: whole(alert.observed),
    ...(alert.predicted != null && { Predicted: figure(alert.predicted) }),
    ...(alert.kind === "emerging" && { Usually: figure(alert.baseline) }),
    ...(["word", "watched"].includes(alert.pattern) ? { Authors: whole(alert.authors) } : { "By chance": figure(alert.expected) }),
    ...(alert.kind === "surprising" && { Score: figure(alert.score) }),
    ...Object.fromEntries(features),
  };
}

function ratesOf({ rate, usual_rate, matches, records }) {
  const percent = d3.format(".1~%");
  return { Now: percent(rate), Usually: percent(usual_rate), Records: `${whole(matches)} of ${whole(records)}` };
}
