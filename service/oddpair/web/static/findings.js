// A report's stand-in for the server: it answers from the findings inside the file.

import { SOURCES, typedItems } from "./format.js";
import { titleOf } from "./kinds.js";
import { reranked } from "./ranking.js";
import { matching } from "./search.js";
import { refusal } from "./server.js";

const IN_VIEW = "`oddpair view` shows";
const folded = (text) => text.normalize("NFKC").toLowerCase().trim();

function held(answer) {
  if (!answer) throw refusal(404, `This report does not hold that. ${IN_VIEW} it.`);
  if (answer.error) throw refusal(answer.status, answer.error);
  return answer;
}

export function reportOf(findings) {
  const rankings = findings.top.map((each) => ({
    ...each,
    rows: each.rows.map(([items, fields, observed, expected]) => ({ items, fields, observed, expected, relation: each.of })),
  }));
  const items = withNamed(findings.items, rankings);
  const answers = {
    state: () => findings.state,
    "alerts/series": ({ number }) => held(findings.series[number]),
    map: ({ of }) => held(findings.map[of]),
    missing: ({ of, limit }) => ({ ...held(findings.missing[of]), rows: findings.missing[of].rows.slice(0, limit) }),
    items: ({ text }) => ({ rows: matching(items, text) }),
    alerts: (asked) => heldAlerts(findings, asked),
    top: (asked) => heldTop(held(rankings.find(({ of, since }) => of === asked.of && since === (asked.since ?? null))), asked, findings),
  };
  const ask = async (path, parameters) => held(answers[path])(parameters);
  const csv = async (path, parameters) => {
    const answer = await ask(path, parameters);
    return new Blob([answer.csv ?? topCsv(answer.rows, new Map(Object.entries(findings.cells)))], { type: "text/csv" });
  };
  return { isLive: false, ask, csv };
}

/** These rows are chosen in the page. `cells` has each name that is not safe between plain quotes. */
function topCsv(rows, cells) {
  const names = (row) => [...row.items, ...(row.fields ?? [])].map((name) => cells.get(name) ?? `"${name}"`);
  const numbered = (name, values = []) => values.map((_, place) => `${name}_${place + 1}`);
  const headings = [...numbered("item", rows[0].items), ...numbered("field", rows[0].fields ?? []), "observed", "expected", "score"];
  return `\ufeff${[headings, ...rows.map((row) => [...names(row), row.observed, row.expected, row.score])].join("\r\n")}\r\n`;
}

/** The commonest items, then every other that a ranking names. */
function withNamed(commonest, rankings) {
  const items = new Map(commonest.map((each) => [`${each.source} ${each.item}`, each]));
  for (const row of rankings.flatMap(({ rows }) => rows)) {
    typedItems(row).forEach((item, place) => {
      const source = row.fields?.[place] ? "columns" : SOURCES[row.relation];
      if (!items.has(`${source} ${item}`)) items.set(`${source} ${item}`, { item, source, name: row.items[place], field: row.fields?.[place] });
    });
  }
  return [...items.values()];
}

/** A ranking holds every tuple if `held` is null, and otherwise the leading ones of those items. */
function heldTop(ranking, { item, alpha = 1, limit }, findings) {
  // A value without its column is looked for in every column.
  const wanted = folded(item ?? "");
  const names = (row) => typedItems(row).filter((typed, place) => [typed, row.items[place]].some((name) => folded(name) === wanted));
  // A channel's words are ranked only when the channel is asked for.
  const isOfChannel = (row) => row.fields?.includes("");
  const ofChannel = ranking.rows.filter((row) => isOfChannel(row) && names(row).some((name) => name.includes("=")));
  const rows = reranked(ofChannel.length ? ofChannel : ranking.rows.filter((row) => !isOfChannel(row) && (!item || names(row).length)), alpha);
  const answer = (most, note) => ({ ...ranking, rows: rows.slice(0, Math.min(limit, most)), note });
  if (!rows.length && SOURCES[ranking.of] === "text" && findings.stop_words.includes(wanted)) {
    return answer(0, `“${item}” is a stop word, so it starts and ends no tuple.`);
  }
  if (!ranking.held && !ofChannel.length) return answer(limit, item && !rows.length ? `No tuple with “${item}” was counted three times or more, if it was counted at all.` : null);
  const meant = rows.length ? rows.flatMap(names) : [item];
  if (item && !ofChannel.length && !meant.every((name) => ranking.held.includes(name))) {
    return answer(limit, `This report has ${rows.length ? "only these tuples" : "no tuple"} with “${item}”. ${IN_VIEW} any others.`);
  }
  const most = item ? ranking.item_rows : ranking.top_rows;
  return answer(most, rows.length >= most ? `This report has the first ${most} rows. ${IN_VIEW} more.` : null);
}

function heldAlerts({ alerts, alerts_kept }, { text, kind, since, until, id, before, limit }) {
  const instant = (bound) => new Date(bound.includes("T") ? `${bound}Z` : bound);
  const wording = (alert) => folded([alert.summary, ...typedItems(alert), ...alert.examples.map(({ excerpt }) => excerpt)].join(" "));
  const found = alerts.filter(({ alert }) =>
    (!kind || alert.kind === kind) && (!id || alert.id === id)
    && (!since || new Date(alert.time) >= instant(since)) && (!until || new Date(alert.time) < instant(until))
    && folded(text ?? "").split(/\s+/).every((word) => wording(alert).includes(word)));
  const older = found.slice(found.findIndex(({ number }) => number === before) + 1);
  const turns = alerts.toReversed().map(({ alert }) => ({ ...alert, title: titleOf(alert)?.excerpt ?? alert.summary }));
  return {
    rows: older.slice(0, limit),
    total: found.length,
    next: older.length > limit ? older[limit - 1].number : null,
    kinds: alerts.map(({ alert }) => alert.kind),
    timelines: Object.fromEntries(d3.group(turns.filter(({ story }) => story), ({ story }) => story)),
    note: alerts_kept > alerts.length ? `This report has the latest of each kind, of ${alerts_kept} in all.` : null,
  };
}
