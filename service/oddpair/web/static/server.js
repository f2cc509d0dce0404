// The JSON API. Tokens are kept for this tab and this origin alone.

import { queryOf } from "./address.js";

// A query's own time limit is on the server. The state is read at once, unless that hangs.
const STATE_MS = 6000;
const QUERY_MS = 300000;

export function refusal(status, message) {
  return Object.assign(new Error(message), { status });
}

async function request(path, { headers, ...options }, patience) {
  const token = (options.body && sessionStorage.getItem("write token")) || sessionStorage.getItem("token");
  const authorised = { ...headers, ...(token && { Authorization: `Bearer ${token}` }) };
  let response, file;
  try {
    response = await fetch(`api/${path}`, { ...options, headers: authorised, signal: AbortSignal.timeout(patience) });
    file = await response.blob();
  } catch (error) {
    throw refusal(0, error instanceof TypeError ? "The server cannot be reached." : "The server does not answer.");
  }
  if (response.ok && file.type.startsWith("text/csv")) return file;
  const body = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(await file.text()) : null;
  if (!response.ok || !body) throw refusal(response.status, body?.error ?? `The server answered ${response.status}.`);
  // While records arrive, a query may be answered from an older version of the state.
  return { status: response.status, version: Number(response.headers.get("Oddpair-Version")), ...body };
}

export const server = {
  isLive: true,
  ask: (path, parameters = {}) => request(`${path}?${queryOf(parameters)}`, {}, path === "state" ? STATE_MS : QUERY_MS),
  csv: (path, parameters) => request(`${path}?${queryOf(parameters)}`, { headers: { Accept: "text/csv" } }, QUERY_MS),
  // Under the page's own referrer policy, a browser may hide the origin that the server checks.
  send: (path, body) => request(path, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" }, referrerPolicy: "same-origin" }, QUERY_MS),
};
