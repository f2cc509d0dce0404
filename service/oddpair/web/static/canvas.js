// The drawing of the map: dots, as many labels as fit, and zoom by pointer or keyboard.

import { el, whenSized } from "./dom.js";
import { labelOf } from "./format.js";

const PADDING = 36;
const LONGEST_LABEL = 28;
const PANS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 1.6, "=": 1.6, "-": 1 / 1.6, 0: 0 };

/**
 * `choose` gets a clicked place, or null. Returns the node, `mark` and `visit`.
 * A zoom is written "scale,x,y", with the centre as shares of the map. `onZoom` gets each new one.
 */
export function mapCanvas(places, choose, firstZoom, onZoom) {
  loosen(places);
  const svg = d3.create("svg").attr("tabindex", 0).attr("role", "application");
  svg.attr("aria-label", "The map. Arrow keys move it, plus and minus zoom, and 0 shows it whole.");
  const ties = svg.append("g").attr("class", "ties");
  const marks = drawMarks(svg, places);
  const zoom = d3.zoom().scaleExtent([1, 40]).on("zoom", draw).on("end", tellZoom);
  const [x, y] = ["x", "y"].map((axis) => d3.scaleLinear(d3.extent(places, (place) => place[axis]), [0, 1]));
  let [chosen, partners, size] = [null, [], null];

  function draw() {
    const view = d3.zoomTransform(svg.node());
    for (const place of places) place.at = view.apply([x(place.x), y(place.y)]).map((at) => +at.toFixed(1));
    const first = chosen ? [chosen, ...partners] : [];
    const named = labelsThatFit(new Set([...first, ...marks.order]), size);
    marks.dots.attr("transform", (place) => `translate(${place.at})`);
    marks.labels.attr("display", (place) => (named.has(place) ? null : "none"));
    marks.labels.attr("transform", (place) => `translate(${place.at})`);
    for (const each of [marks.dots, marks.labels]) {
      each.classed("chosen", (place) => place === chosen);
      each.classed("faint", (place) => chosen && !first.includes(place));
    }
    ties.selectAll("path").data(partners).join("path").attr("d", (place) => `M${chosen.at}L${place.at}`);
  }

  function tellZoom({ transform }) {
    const centre = transform.invert(size.map((side) => side / 2)).map((at, axis) => +(at / size[axis]).toFixed(4));
    onZoom(String([+transform.k.toFixed(3), ...centre]));
  }

  function restore() {
    const [k, ...centre] = (firstZoom ?? "").split(",").map(Number);
    if (centre.length !== 2 || !(k >= 1 && k <= 40) || !centre.every((share) => share >= 0 && share <= 1)) return chosen && visit(chosen);
    svg.call(zoom.transform, d3.zoomIdentity.translate(size[0] / 2, size[1] / 2).scale(k).translate(-centre[0] * size[0], -centre[1] * size[1]));
  }

  const moving = () => svg.transition().duration(matchMedia("(prefers-reduced-motion)").matches ? 0 : 350);
  const scale = (factor) => moving().call(zoom.scaleBy, factor);
  const visit = (place) => {
    const view = d3.zoomIdentity.translate(size[0] / 2, size[1] / 2).scale(size[0] < 600 ? 4 : 2.5);
    moving().call(zoom.transform, view.translate(-x(place.x), -y(place.y)));
  };
  svg.call(zoom).on("click", (event) => choose(d3.select(event.target).datum() ?? null));
  svg.on("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = 60 / d3.zoomTransform(svg.node()).k;
    if (event.key in PANS) zoom.translateBy(svg, ...PANS[event.key].map((sign) => sign * step));
    else if (event.key in ZOOMS) scale(ZOOMS[event.key]);
    else if (event.key === "Escape") choose(null);
    else return;
    event.preventDefault();
  });
  const button = (text, label, factor) => el("button", { "aria-label": label, title: label, onclick: () => scale(factor) }, text);
  const buttons = el("div.zoom", button("+", "Zoom in", 1.6), button("−", "Zoom out", 1 / 1.6), button("⤢", "Show the whole map", 0));
  const node = whenSized(el("div.canvas", svg.node(), buttons), (width, height) => {
    if (!size) measure(marks.labels);
    const isFirst = !size;
    size = [width, height];
    x.range([PADDING, width - PADDING]);
    y.range([PADDING, height - PADDING]);
    zoom.extent([[0, 0], size]).translateExtent([[0, 0], size]);
    draw();
    if (isFirst) restore();
  });
  return {
    node,
    visit: (place) => size && visit(place),
    mark(place, others = []) {
      [chosen, partners] = [place, others];
      if (size) draw();
    },
  };
}

/** t-SNE packs a tight group into one spot. Nudge its dots apart, so that labels have room. */
function loosen(places) {
  for (const place of places) Object.assign(place, { x: 1000 * place.x, y: 1000 * place.y });
  const room = Math.min(22, 4500 / places.length + 1);
  d3.forceSimulation(places)
    .stop()
    .force("apart", d3.forceCollide(room).strength(0.15))
    .force("x", d3.forceX((place) => place.x))
    .force("y", d3.forceY((place) => place.y))
    .tick(150);
}

function drawMarks(svg, places) {
  const radius = d3.scaleSqrt([0, d3.max(places, (place) => place.records)], [2, 9]);
  // Of two columns, that with fewer values, such as breeds beside names, gives the landmarks.
  const sizes = d3.rollup(places, (all) => all.length, (place) => place.field);
  const landmark = sizes.size === 2 && d3.least(sizes, ([, size]) => size)[0];
  for (const place of places) Object.assign(place, { radius: radius(place.records), isLandmark: place.field === landmark, showsField: sizes.size > 2 });
  const drawn = (tag) =>
    svg.append("g").selectAll().data(places).join(tag)
      .attr("class", (place) => `group-${place.group}`)
      .classed("landmark", (place) => place.isLandmark)
      .classed("minor", (place) => landmark && !place.isLandmark);
  const dots = drawn("circle").attr("r", (place) => place.radius);
  dots.append("title").text((place) => place.item);
  const labels = drawn("text").attr("y", (place) => -place.radius - 3).text((place) => shortened(place.showsField ? labelOf(place.item) : place.name));
  return { dots, labels, order: d3.sort(places, (place) => !place.isLandmark) };
}

export function shortened(name, most = LONGEST_LABEL) {
  const letters = [...name];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : name;
}

function measure(labels) {
  labels.each(function (place) {
    place.width = this.getComputedTextLength();
  });
}

/** Take places in order of importance, and keep each whose label covers no earlier one. */
function labelsThatFit(places, [width, height]) {
  const boxes = new Map();
  for (const place of places) {
    const [x, y, half] = [place.at[0], place.at[1] - place.radius, place.width / 2 + 4];
    const isInside = x > half - 4 && x < width - half + 4 && y > 14 && y < height;
    const covers = (box) => Math.abs(box.x - x) < box.half + half && Math.abs(box.y - y) < 16;
    if (isInside && ![...boxes.values()].some(covers)) boxes.set(place, { x, y, half });
  }
  return boxes;
}
