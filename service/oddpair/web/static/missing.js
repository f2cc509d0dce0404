// The view of under-occurring pairs.

import { currentAddress, rememberOpen, returnToPlace } from "./address.js";
import { chain } from "./chain.js";
import { bar, el, fill, heading, load, notice, segmented } from "./dom.js";
import { downloadButton, MOST_ROWS, rowCount } from "./download.js";
import { figure, itemName, labelled, plural, SOURCES, typedItems, whole } from "./format.js";
import { searchBox } from "./search.js";
import { term } from "./terms.js";

const PAIRS = 40;

export function missingView({ api, state, asked, remember }) {
  const relations = state.relations.filter((name) => ["words", "basket", "columns"].includes(name));
  const title = heading("Under-occurring pairs", "Items that keep the same company, yet meet far less often than that predicts.");
  if (!relations.length) {
    const why = `They are found among words, the members of a basket or pairs of columns, and this state counts ${state.relations.join(" and ")}.`;
    return [title, notice("No pairs of this kind here", why)];
  }
  const chosen = { of: relations.includes(asked.of) ? asked.of : relations[0], item: asked.item, substitutes: asked.substitutes === "true" ? "true" : undefined };
  const body = el("div");
  const pairs = (limit) => api.ask("missing", { ...chosen, limit });
  const choose = (changes) => (remember({ ...Object.assign(chosen, changes), open: [], rows: null }, { isStep: true }), show());

  function show() {
    const { count, more } = rowCount(currentAddress().asked.rows, PAIRS);
    const longer = () => (remember({ rows: more, at: count }), show().then(returnToPlace));
    const shown = ({ rows, records }) => {
      if (!rows.length) return notice("Nothing is missing", "No pair meets less often than the model predicts.");
      const footer = el("div.footer", rows.length > count && el("button", { onclick: longer }, "Show more"), downloadButton("under-occurring", api, "missing", chosen));
      return [gapList(rows.slice(0, count)), footer, el("p.footnote", `The model was fitted when ${plural(records, "record")} had been counted.`)];
    };
    return load(body, "Fitting the model. This takes some seconds…", () => pairs(Math.min(MOST_ROWS, count + 1)), shown);
  }

  const find = async (text) => (await api.ask("items", { text })).rows.filter(({ source }) => source === SOURCES[chosen.of]);
  show();
  const controls = el(
    "div.controls",
    api.isLive && searchBox({ label: "Only pairs with an item", value: chosen.item, find, choose: ({ item }) => choose({ item }) }),
    relations.length > 1 && segmented("Relation", labelled(relations), chosen.of, (of) => choose({ of })),
    api.isLive &&
      segmented("Kind of pair", { gaps: "Gaps", substitutes: "Substitutes" }, chosen.substitutes ? "substitutes" : "gaps", (kind) =>
        choose({ substitutes: kind === "substitutes" ? "true" : undefined }),
      ),
  );
  return [title, controls, body];
}

function gapList(rows) {
  // The first pair starts open. Once it has been closed, the address says "none" in its place.
  const { open } = currentAddress().asked;
  return el("div.panel.gaps", rows.map((row, place) => gap(row, place + 1, open.length ? open.includes(pairKey(row)) : place === 0)));
}

function pairKey(row) {
  return typedItems(row).join(" ");
}

function gap(row, place, isOpen) {
  const most = Math.max(row.predicted, row.observed);
  const measure = (name, text, value, kind) => [el("small", name), el("b", text), bar(value / most, kind)];
  const summary = el(
    "summary",
    el(
      "span.pair",
      el("strong", itemName(row.items[0], row.fields?.[0]), el("span.apart", " and "), itemName(row.items[1], row.fields?.[1])),
      el("small", row.links.length > 0 && "through ", row.links.map((name, place) => [place > 0 && ", ", el("bdi", name)])),
    ),
    el("span.measures", measure(term("Predicted"), figure(row.predicted), row.predicted, "predicted"), measure("Actual", whole(row.observed), row.observed)),
    el("span.chevron"),
  );
  const body = el("div");
  const ontoggle = ({ target }) => {
    if (!target.isConnected) return;
    rememberOpen(pairKey(row), target.open);
    rememberOpen("none", !target.parentNode.querySelector("details[open]"));
    if (!body.firstChild) fill(body, chain(row));
  };
  return el("details", { open: isOpen, "data-place": place, ontoggle }, summary, body);
}
