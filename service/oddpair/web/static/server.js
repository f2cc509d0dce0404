// The JSON API. The token is kept for this tab and this origin alone.

const RETRY_MS = 2000;

export function refusal(status, message) {
  return Object.assign(new Error(message), { status });
}

async function request(path, parameters = {}, signal) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const query = new URLSearchParams(
    given.flatMap(([name, values]) => [values].flat().map((value) => [name, value])),
  );
  const response = await fetch(`api/${path}?${query}`, { headers, signal }).catch(() => {
    throw refusal(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw refusal(response.status, body.error ?? `The server answered ${response.status}.`);
}

/** Read server-sent events by hand, since an EventSource cannot send a token. */
async function* alertsAfter(after, signal) {
  const response = await request("alerts/stream", { after }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const events = (rest + chunk.value).split("\n\n");
    rest = events.pop();
    yield events
      .map((event) => /^id: (\d+)\ndata: (.*)$/s.exec(event))
      .filter(Boolean)
      .map(([, number, data]) => ({ number: Number(number), alert: JSON.parse(data) }));
  }
}

/** A browser has six connections to a server, so a hidden tab gives its stream up. */
function whileShown(signal) {
  const hidden = new AbortController();
  document.addEventListener("visibilitychange", () => hidden.abort(), { once: true });
  return AbortSignal.any([signal, hidden.signal]);
}

export const server = {
  isLive: true,

  async ask(path, parameters) {
    return (await request(path, parameters)).json();
  },

  /** Hand over new alerts, oldest first, until `signal` says to stop. */
  async follow(after, signal, take) {
    while (!signal.aborted) {
      try {
        for await (const rows of document.hidden ? [] : alertsAfter(after, whileShown(signal))) {
          after = rows.at(-1)?.number ?? after;
          take(rows);
        }
      } catch {
        // The page's header tells of a lost connection.
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  },
};
