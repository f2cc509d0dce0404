// The frame of the page: its routes, the state's status, and the token.

import { currentAddress, remember, returnToPlace, trackPlace } from "./address.js";
import { alertsView, alertView } from "./alerts.js";
import { el, failure, fill, notice, retryFailures } from "./dom.js";
import { exploreView } from "./explore.js";
import { reportOf } from "./findings.js";
import { moment, plural } from "./format.js";
import { listsView } from "./lists.js";
import { mapView } from "./map.js";
import { missingView } from "./missing.js";
import { recordsView } from "./records.js";
import { server } from "./server.js";

const VIEWS = {
  alerts: alertsView, alert: alertView, explore: exploreView, map: mapView, missing: missingView, records: recordsView, lists: listsView,
};
const POLL_MS = 1500;
const LIVE_MS = 15000;

const [main, status, trouble, generated, findings] = ["main", "#status", "#trouble", "#generated", "#findings"].map((selector) => document.querySelector(selector));
const api = findings ? reportOf(JSON.parse(findings.textContent)) : server;
const polls = new EventTarget();
let [state, leaving, changedAt] = [null, null, -Infinity];

function route() {
  if (!state) return;
  const { view, asked } = currentAddress();
  if (!Object.hasOwn(VIEWS, view)) return location.replace("#alerts");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = [`#${view}`, `#${view}s`].includes(link.hash) ? "page" : null;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  // `state` is kept up to date, and `onPoll` tells of each time that the server has confirmed it.
  const context = {
    api, state, signal, asked,
    remember: (...changes) => signal.aborted || remember(...changes),
    onPoll: (listener, until = signal) => polls.addEventListener("poll", listener, { signal: until }),
  };
  const isBlank = !state.read && !["alerts", "lists"].includes(view);
  main.className = view;
  fill(main, isBlank ? notice("No records yet", "This view fills in once the first are counted.") : VIEWS[view](context));
  returnToPlace();
}

async function update() {
  let latest;
  try {
    latest = await api.ask("state");
  } catch (error) {
    return showTrouble(error);
  }
  // A server that comes back with another state, or a restored one, has numbered its alerts anew.
  // After an erasure, what is on show may quote the erased records.
  const isSame = state?.read > 0 && state.id === latest.id && state.revision === latest.revision && state.read <= latest.read && state.last_alert <= latest.last_alert;
  const isRedrawn = !state || (!isSame && state.read + latest.read > 0);
  if (!isSame) changedAt = -Infinity;
  else if (state.read !== latest.read) changedAt = performance.now();
  state = isRedrawn ? latest : Object.assign(state, latest);
  if (isRedrawn) route();
  else polls.dispatchEvent(new Event("poll"));
  retryFailures({ all: !trouble.hidden });
  trouble.hidden = true;
  showStatus();
}

function showStatus() {
  document.title = `${state.name} · oddpair`;
  generated.hidden = !state.is_generated;
  const isMoving = performance.now() - changedAt < LIVE_MS;
  const time = state.now && ` · to ${moment(state.now)} UTC`;
  fill(status, isMoving && el("span.live", "Live"), el("bdi", state.name), el("span", `${plural(state.read, "record")} read`, time));
}

function showTrouble(error) {
  if (error.status === 401) {
    leaving?.abort();
    [state, trouble.hidden] = [null, true];
    fill(status);
    if (!main.querySelector("form.notice")) fill(main, tokenForm()).querySelector("input").focus();
  } else if (state) {
    changedAt = -Infinity;
    showStatus();
    fill(trouble, `${error.message} The page keeps trying, and what it shows may be out of date.`).hidden = false;
  } else {
    fill(main, failure(error, update));
  }
}

function tokenForm() {
  const input = el("input", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", "aria-label": "Token", autocomplete: "current-password" });
  const verdict = el("p", { role: "alert" }, "Enter the one that the server was started with.");
  const onsubmit = async (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    await update();
    fill(verdict, "That is not the token.");
  };
  return el("form.notice", { onsubmit }, el("strong", "This page needs a token"), verdict, input, el("button", "Open"));
}

async function poll() {
  if (!document.hidden || !state) await update();
  if (api.isLive) setTimeout(poll, POLL_MS);
}

// Not on "hashchange", which comes later: until then the old view could write in the new address.
addEventListener("popstate", route);
if (!api.isLive) document.querySelector('nav [href="#lists"]').remove();
trackPlace(main);
poll();
