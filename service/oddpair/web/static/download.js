// The controls under a ranking: its download, and its number of rows.

import { el, failure, fill } from "./dom.js";

export const MOST_ROWS = 1000;

/** Offer the first rows of a query's answer as a file. */
export function downloadButton(name, api, path, parameters) {
  const button = el("button", { onclick: save }, "Download CSV");
  const node = el("div", button);
  async function save() {
    fill(node, button);
    try {
      const href = URL.createObjectURL(await api.csv(path, { ...parameters, limit: MOST_ROWS }));
      el("a", { href, download: `${name}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    } catch (error) {
      fill(node, failure(error, save));
    }
  }
  return node;
}

/** How many rows an address asks for, and how many "Show more" then does. */
export function rowCount(asked, least) {
  const count = Math.min(MOST_ROWS, Math.max(least, Math.floor(Number(asked)) || 0));
  return { count, more: [50, 200, MOST_ROWS].find((step) => step > count * 1.5 || step === MOST_ROWS && step > count) };
}
