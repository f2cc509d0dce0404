// A report's stand-in for the server: it answers from the findings inside the file.

import { SOURCES } from "./format.js";
import { refusal } from "./server.js";
import { matching } from "./search.js";

function held(answer) {
  if (!answer) throw refusal(404, "This report holds the partners of the commonest items only.");
  if (answer.error) throw refusal(answer.status, answer.error);
  return answer;
}

export function reportOf(findings) {
  const rankings = new Map(findings.top.map((each) => [String(each.key), each]));
  const answers = {
    state: () => findings.state,
    "alerts/series": ({ number }) => held(findings.series[number]),
    map: ({ of }) => held(findings.map[of]),
    missing: ({ of }) => held(findings.missing[of]),
    items: ({ text }) => ({ rows: matching(findings.items, text) }),
    alerts({ kind, before = Infinity, limit }) {
      const rows = findings.alerts.filter(
        ({ number, alert }) => number < before && (!kind || alert.kind === kind),
      );
      return { rows: rows.slice(0, limit) };
    },
    top({ of, item, since }) {
      const names = (found) => [found.item, found.name].some((name) => name.toLowerCase() === item.toLowerCase());
      const meant = item && findings.items.find((found) => found.source === SOURCES[of] && names(found));
      const answer = held(rankings.get(String([of, since, meant?.item ?? item])));
      const rows = answer.rows.map(([items, fields, observed, expected]) => (
        { items, fields, observed, expected, relation: of }
      ));
      return { ...answer, rows };
    },
  };
  return { isLive: false, ask: async (path, parameters) => answers[path](parameters) };
}
