// A table of the highest-scoring tuples.

import { currentAddress, remember, rememberOpen } from "./address.js";
import { seriesChart } from "./chart.js";
import { bar, el, failure, fill, load, notice, waiting } from "./dom.js";
import { downloadButton, MOST_ROWS, rowCount } from "./download.js";
import { figure, tuple, typedItems, whole } from "./format.js";
import { recordsLink } from "./records.js";
import { term } from "./terms.js";

export const ROWS = 15;

/** Order rows by their score under this alpha, as `top` does. */
export function reranked(rows, alpha) {
  const scored = rows.map((row) => ({ ...row, score: (row.observed + alpha) / (row.expected + alpha) }));
  return d3.sort(scored, (row) => -row.score, (row) => -row.observed);
}

/**
 * `ask(query)` reranks the rows in hand at once, and then shows the server's own choice.
 * In the address, `name` holds the number of rows, and marks those that are open.
 */
export function ranking(name, { api, state }, onAnswer) {
  const node = el("div.ranking");
  const behind = el("button.plain.behind", { hidden: true, onclick: () => fetchLatest() }, "Newer records have come. Update");
  let [wanted, shown, isBusy] = [null, null, false];
  const subject = (query) => JSON.stringify({ ...query, alpha: null });
  const length = () => rowCount(currentAddress().asked[name], ROWS);

  function draw() {
    const { count, more } = length();
    const rows = (wanted.rising ? shown.rows : reranked(shown.rows, wanted.alpha)).slice(0, count);
    if (!rows.length) return fill(node, nothing(wanted, shown.note));
    const longer = () => (remember({ [name]: more }), (wanted = { ...wanted }), fetchLatest());
    const hasMore = shown.rows.length > count;
    const footer = el("div.footer", hasMore && el("button", { onclick: longer }, "Show more"), downloadButton(`top-${name}`, api, "top", wanted), behind);
    fill(node, table(name, rows, wanted, api), shown.note && !hasMore && el("p.footnote", shown.note), footer);
  }

  // One query is under way at a time, and the next is for wherever the slider is by then.
  async function fetchLatest({ isRefresh } = {}) {
    if (isBusy) return;
    const query = wanted;
    node.setAttribute("aria-busy", (isBusy = true));
    try {
      const answer = await api.ask("top", { ...query, limit: Math.min(MOST_ROWS, length().count + 1) });
      if (subject(query) === subject(wanted)) take(answer);
    } catch (error) {
      if (query === wanted && isRefresh && shown) behind.hidden = false;
      else if (query === wanted) take(null, error);
    }
    node.setAttribute("aria-busy", (isBusy = false));
    if (query !== wanted) fetchLatest();
  }

  function take(answer, error) {
    const isSame = answer && JSON.stringify([answer.rows, answer.note]) === JSON.stringify([shown?.rows, shown?.note]);
    [shown, behind.hidden] = [answer, true];
    onAnswer(answer);
    if (error) fill(node, failure(error, () => node.ask(wanted)));
    else if (!isSame) draw();
  }

  node.ask = (query) => {
    if (subject(query) !== subject(wanted)) onAnswer((shown = null));
    wanted = query;
    if (shown) draw();
    else fill(node, waiting("Ranking…"));
    fetchLatest();
  };
  node.refresh = () => {
    if (!(shown?.version < state.version)) return;
    // Rows stay put while someone is pointing at them or has opened one.
    if (node.querySelector("table:hover, :focus-visible, .opened")) behind.hidden = false;
    else fetchLatest({ isRefresh: true });
  };
  return node;
}

function nothing({ item, since, until, rising }, note) {
  const what = item ? ["No tuple with “", el("bdi", item), "”"] : "No tuple";
  const period = since || until ? " in this period" : "";
  return notice("Nothing to rank", note ?? [what, ` has been seen three times${period}${rising ? " and is rising" : ""}.`, period && " A longer one may have some."]);
}

function table(name, rows, query, api) {
  const headings = [query.item ? "Partner" : "Tuple", "Observed", ...(query.rising ? ["Usual", "Evidence"] : ["Expected", "Score"])];
  const [usual, merit] = query.rising ? ["baseline", "strength"] : ["expected", "score"];
  const lines = rows.map((row, place) => {
    const line = el(
      "tr",
      { "data-place": `${name} ${place + 1}` },
      el("th", { scope: "row" }, tuple(row, query.item)),
      el("td", whole(row.observed)),
      el("td", figure(row[usual])),
      el("td.score", el("div", el("b", figure(row[merit])), bar(row[merit] / rows[0][merit]))),
    );
    return api.isLive ? openable(line, [name, ...typedItems(row)].join(" "), row, query, api) : line;
  });
  const cells = headings.map((text) => el("th", { scope: "col" }, term(text)));
  return el("table", el("thead", el("tr", cells, api.isLive && el("td"))), el("tbody", lines));
}

/** Give a line a button that shows its history and leads to its records. */
function openable(line, key, row, { of, since, until, where }, api) {
  // A chart is of the whole stream, and of one relation's items.
  const isMixed = Boolean(row.fields?.includes(""));
  const asked = { items: typedItems(row), of: isMixed ? null : of, since, until };
  const chart = !where && !isMixed && el("div.chart");
  const opened = el("tr.opened", el("td", { colspan: 5 }, chart, el("div.footer", recordsLink({ ...asked, where }, "Show its records"))));
  const draw = () => chart && load(chart, "Reading its history…", () => api.ask("series", asked), (series) => seriesChart(series, api));
  const toggle = () => {
    button.setAttribute("aria-expanded", !opened.isConnected);
    rememberOpen(key, !opened.isConnected);
    if (opened.isConnected) return opened.remove();
    line.after(opened);
    draw();
  };
  const isOpen = currentAddress().asked.open.includes(key);
  const label = `${row.items.join(" and ")} over time`;
  const button = el("button.chevron", { "aria-label": label, "aria-expanded": String(isOpen), title: "Its history and records", onclick: toggle });
  line.append(el("td.more", button));
  if (isOpen) draw();
  return [line, isOpen && opened];
}
