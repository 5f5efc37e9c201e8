// This server's traffic and latency, and the searches that kept the engine's order.

import { card, h, table } from "../common/dom.js";
import { moment, number, percent, withCode } from "../common/words.js";

const sum = (values) => values.reduce((a, b) => a + b, 0);
const milliseconds = (value) => value.toFixed(1);
const isThePages = ({ route }) => route.startsWith("/_rerank/ui/");

export function health({ since, routes, recent }) {
  const listed = routes.filter((each) => !isThePages(each) || each.failed);
  const share = (causes) =>
    recent.searches ? percent(sum(causes.map((each) => each.searches)) / recent.searches) : "–";
  const tiles = [
    ["Recent searches", number(recent.searches)],
    ["Not reranked", share(recent.unranked)],
    ["Passed through unlogged", share(recent.unranked.filter((cause) => cause.passed_through))],
    ["Failed requests", number(sum(routes.map(({ failed }) => failed)))],
  ].map(([name, figure]) => h("div.card", h("dt", name), h("dd", figure)));
  const rows = listed.map((each) => [
    each.route.replace("path:", ""),
    ...[each.requests, each.refused, each.failed].map(number),
    ...[each.p50_ms, each.p95_ms, each.p99_ms].map(milliseconds),
  ]);
  const causes = recent.unranked.map((cause) =>
    h(
      "li",
      h("b", `${share([cause])} (${number(cause.searches)}) `),
      cause.meaning,
      h("small", withCode(cause.advice ?? "There is nothing to do.")),
    ),
  );
  return [
    h("dl.tiles", tiles),
    card(
      "Traffic and latency",
      h("p.quiet", `On this server since ${moment(since)}, less these pages' own routes. Latency is in ms.`),
      rows.length
        ? table(["Route", "Requests", "Refused", "Failed", "p50", "p95", "p99"], rows, "table.stacking")
        : h("p", "No requests yet."),
    ),
    card(
      "Why searches were not reranked",
      h("p.quiet", `Of this server's searches since ${moment(recent.since)}.`),
      causes.length ? h("ul.links", causes) : h("p", "There have been none."),
    ),
  ];
}
