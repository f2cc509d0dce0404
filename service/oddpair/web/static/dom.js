// Building elements. A string only ever becomes a text node, so users' text stays text.

/** `el("a.chip", {href, onclick}, "text")`. Null and false are left out. */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, parts);
}

export function fill(node, ...parts) {
  node.replaceChildren(...parts.flat(Infinity).filter((part) => part != null && part !== false));
  return node;
}

export function heading(title, lead, ...controls) {
  return el("div.heading", el("div", el("h1", title), el("p", lead)), controls);
}

export function notice(title, detail, ...actions) {
  return el("div.notice", { role: "status" }, el("strong", title), el("p", detail), actions);
}

export function waiting(text) {
  return el("div.notice.waiting", { role: "status" }, el("p", text));
}

/** Say why a query gave no answer. Too little data is an empty state, not a fault. */
export function failure(error, retry) {
  const again = el("button.retry", { onclick: retry, "data-status": error.status }, "Try again");
  if (error.status === 404) return notice("Not here", error.message);
  // The server speaks of its parameters, and counts a last day as the next midnight.
  if (/^since \S+ is not before until /.test(error.message)) return notice("This period ends before it begins", "Choose a later end, or an earlier start.");
  if (error.status === 400) return notice("That cannot be shown", error.message);
  if (error.status === 409) return notice("Not enough data yet", error.message, again);
  const title = el("strong", "Something went wrong");
  return el("div.notice.error", { role: "alert" }, title, el("p", error.message), again);
}

/** The server answers, so ask again what did not reach it, or `all` that failed during an outage. */
export function retryFailures({ all }) {
  for (const button of document.querySelectorAll(all ? ".retry" : '.retry:is([data-status="0"], [data-status="502"])')) button.click();
}

/** Show a query's progress, and then its answer or its failure, unless a later one has begun. */
export async function load(node, text, query, show) {
  const mine = (node.loading = {});
  fill(node, waiting(text));
  const outcome = await query().then(
    (answer) => () => show(answer),
    (error) => () => failure(error, () => load(node, text, query, show)),
  );
  if (node.loading === mine) fill(node, outcome());
}

/** A row of radio buttons. `choices` maps values to labels. */
export function segmented(label, choices, chosen, onchange) {
  const options = Object.entries(choices).map(([value, text]) => {
    const radio = { type: "radio", name: label, value, checked: value === chosen };
    return el("label", el("input", { ...radio, onchange: () => onchange(value) }), el("span", text));
  });
  return el("div.segmented", { role: "radiogroup", "aria-label": label }, options);
}

export function bar(share, kind = "observed") {
  const inner = el(`span.${kind}`);
  inner.style.width = `${100 * Math.min(1, share || 0)}%`;
  return el("span.bar", { "aria-hidden": "true" }, inner);
}

/** Call `draw` with the size of `node` once it has one, and whenever that changes. */
export function whenSized(node, draw) {
  let last = "";
  new ResizeObserver(() => {
    const size = [node.clientWidth, node.clientHeight];
    if (!size[0] || last === String(size)) return;
    last = String(size);
    draw(...size);
  }).observe(node);
  return node;
}
