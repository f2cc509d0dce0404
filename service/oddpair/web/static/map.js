// The view of the map, with the partners of the chosen item beside it.

import { mapCanvas } from "./canvas.js";
import { bar, el, fill, heading, load, notice, segmented } from "./dom.js";
import { figure, itemLink, itemName, labelled, plural, typedItems } from "./format.js";
import { reranked, ROWS } from "./ranking.js";
import { matching, searchBox } from "./search.js";

export function mapView({ api, state, asked, remember }) {
  const relations = state.relations.filter((name) => ["words", "columns", "basket"].includes(name));
  const body = el("div");
  const show = (of, { item, zoom } = {}, isStep = true) => {
    remember({ of, item, zoom }, { isStep });
    const drawn = ({ rows }) => atlas(rows, of, { item, zoom }, api, remember);
    load(body, "Placing the items. This takes some seconds…", () => api.ask("map", { of }), drawn);
  };
  const of = relations.includes(asked.of) ? asked.of : relations[0];
  if (of) show(of, asked, false);
  else fill(body, notice("No map for this state", "The map needs words, columns or a basket among the relations."));
  const lead = "The commonest items, placed so that those with like partners lie close together.";
  return [heading("Map", lead, relations.length > 1 && segmented("Relation", labelled(relations), of, show)), body];
}

function atlas(found, of, { item, zoom }, api, remember) {
  const places = found.map((place) => ({ ...place }));
  const byItem = new Map(places.map((place) => [place.item, place]));
  const canvas = mapCanvas(places, choose, zoom, (zoom) => canvas.node.isConnected && remember({ zoom }));
  const details = el("div.details");

  function choose(place) {
    remember({ of, item: place?.item });
    canvas.mark(place);
    if (!place) return fill(details, landmarks(places, go));
    const body = el("div");
    const title = el("h2", itemLink(place.name, place.field, of));
    fill(details, title, el("p", `In ${plural(place.records, "record")}. Partners:`), body);
    const partners = () => api.ask("top", { item: place.item, of, limit: ROWS });
    load(body, "Ranking…", partners, ({ rows }) => body.isConnected && partnerList(place, reranked(rows, 1)));
  }

  function go(place) {
    choose(place);
    canvas.visit(place);
  }

  function partnerList(place, rows) {
    const others = rows.map((row) => {
      const at = typedItems(row).findIndex((typed) => typed !== place.item);
      return { name: row.items[at], field: row.fields?.[at], score: row.score, place: byItem.get(typedItems(row)[at]) };
    });
    canvas.mark(place, others.filter((other) => other.score > 1).map((other) => other.place).filter(Boolean));
    const line = ({ name, field, score, place }) => {
      const label = place ? placeButton(place, go) : el("span", { title: "Not on the map" }, itemName(name, field));
      return el("li", label, el("b", figure(score)), bar(score / rows[0].score));
    };
    return rows.length ? el("ol.partners", others.map(line)) : notice("No partners", "None has met it three times.");
  }

  function search({ item }) {
    const place = byItem.get(item) ?? matching(places, item)[0];
    if (item && place) return go(place);
    choose(null);
    if (item) fill(details, notice("Not on the map", `It has the ${places.length} commonest items. Explore has the rest.`));
  }

  choose(byItem.get(item) ?? null);
  const box = searchBox({ label: "Find on the map", find: (text) => matching(places, text), choose: search });
  return el("div.atlas", box, canvas.node, el("aside.panel", { "aria-live": "polite" }, details));
}

function placeButton(place, go) {
  return el("button.plain", { onclick: () => go(place) }, itemName(place.name, place.field));
}

/** The commonest items of each neighbourhood: a key to the colours, and a way in by keyboard. */
function landmarks(places, go) {
  const groups = d3.group(d3.sort(places, (place) => !place.isLandmark), (place) => place.group);
  const line = ([group, members]) =>
    el(`li.group-${group}`, members.slice(0, 3).map((place) => placeButton({ ...place, field: place.showsField ? place.field : null }, () => go(place))));
  return [el("h2", "Neighbourhoods"), el("p", "Pick an item to see its partners."), el("ul.groups", [...groups].map(line))];
}
