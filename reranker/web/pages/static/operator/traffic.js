// Traffic, latency and fallbacks since the server started.

import { barChart } from "../common/bars.js";
import { card, h, table } from "../common/dom.js";
import { moment, number, percent, reasonInWords } from "../common/words.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);
const milliseconds = (value) => value.toFixed(1);
const isThePages = ({ route }) => route.startsWith("/_rerank/ui/");

export function traffic({ since, routes, outcomes }) {
  const searches = sum(Object.values(outcomes));
  const listed = routes.filter((each) => !isThePages(each) || each.failed);
  const tiles = [
    ["Requests", number(sum(listed.map(({ requests }) => requests)))],
    ["Searches", number(searches)],
    ["Reranked", searches ? percent((outcomes.reranked ?? 0) / searches) : "–"],
    ["Failed requests", number(sum(routes.map(({ failed }) => failed)))],
  ];
  const rows = listed.map((each) => [
    each.route.replace("path:", ""),
    ...[each.requests, each.refused, each.failed].map(number),
    ...[each.p50_ms, each.p95_ms, each.p99_ms].map(milliseconds),
  ]);
  const fallbacks = Object.entries(outcomes)
    .filter(([reason]) => reason !== "reranked")
    .map(([reason, value]) => ({ label: reasonInWords(reason), value, figure: number(value) }));
  return [
    h(
      "dl.tiles",
      tiles.map(([name, figure]) => h("div.card", h("dt", name), h("dd", figure))),
    ),
    card(
      "Traffic and latency",
      h("p.quiet", `On this server since ${moment(since)}, less these pages' own routes. Latency is in ms.`),
      rows.length
        ? table(["Route", "Requests", "Refused", "Failed", "p50", "p95", "p99"], rows)
        : h("p", "No requests yet."),
    ),
    card(
      "Fallbacks",
      h("p.quiet", "Searches that kept the engine's order, and why."),
      fallbacks.length ? barChart(fallbacks) : h("p", "None so far."),
    ),
  ];
}
