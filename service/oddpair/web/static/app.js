// The frame of the page: its routes, the state's status, and the token.

import { alertsView } from "./alerts.js";
import { el, failure, fill, notice } from "./dom.js";
import { exploreView } from "./explore.js";
import { reportOf } from "./findings.js";
import { moment, plural } from "./format.js";
import { mapView } from "./map.js";
import { missingView } from "./missing.js";
import { server } from "./server.js";

const VIEWS = { alerts: alertsView, explore: exploreView, map: mapView, missing: missingView };
const POLL_MS = 2000;
const LIVE_MS = 15000;

const [main, status, trouble, findings] = ["main", "#status", "#trouble", "#findings"].map((selector) => document.querySelector(selector));
const api = findings ? reportOf(JSON.parse(findings.textContent)) : server;
const changes = new EventTarget();
let [state, leaving, changedAt] = [null, null, -Infinity];

function route() {
  if (!state) return;
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  const name = Object.hasOwn(VIEWS, path) ? path : "alerts";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const context = {
    api, state, signal,
    asked: Object.fromEntries(new URLSearchParams(query)),
    remember: (values) => signal.aborted || remember(name, values),
    onChange: (listener, signal) => changes.addEventListener("change", listener, { signal }),
  };
  const isBlank = !state.read && name !== "alerts";
  main.className = name;
  fill(main, isBlank ? notice("No records yet", "This view fills in once the first are counted.") : VIEWS[name](context));
}

/** Keep a view's choices in the address, so that it can be shared and gone back to. */
function remember(name, values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== "")));
  history.replaceState(null, "", `#${name}${query && `?${query}`}`);
}

async function update() {
  const before = state;
  try {
    state = await api.ask("state");
  } catch (error) {
    return showTrouble(error);
  }
  trouble.hidden = true;
  if (before && before.read !== state.read) {
    changedAt = performance.now();
    changes.dispatchEvent(new Event("change"));
  }
  showStatus();
  if (!before || (!before.read && state.read)) route();
}

function showStatus() {
  document.title = `${state.name} · oddpair`;
  const isMoving = performance.now() - changedAt < LIVE_MS;
  const time = state.now && ` · to ${moment(state.now)} UTC`;
  fill(status, isMoving && el("span.live", "Live"), el("bdi", state.name), el("span", `${plural(state.read, "record")} read`, time));
}

function showTrouble(error) {
  if (error.status === 401) {
    leaving?.abort();
    state = null;
    if (!main.querySelector("form")) fill(main, tokenForm()).querySelector("input").focus();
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

addEventListener("hashchange", () => (route(), scrollTo(0, 0)));
poll();
