// What recent feedback says: the interleaving result, and the queries that help nobody.

import { get } from "../common/api.js";
import { barChart } from "../common/bars.js";
import { card, h, table } from "../common/dom.js";
import { counted, number, percent } from "../common/words.js";

export async function feedback() {
  const { days, complete, searches, interleaving, fruitless } = await get("api/insights");
  const period = `${counted(searches, "search", "searches")} ${complete ? "in" : "from part of"} the last ${counted(days, "day")}`;
  const rows = fruitless.map(({ query, people, helped }) => [query, number(people), number(helped)]);
  return [
    card(
      "Where people find nothing useful",
      h("p.quiet", `Among ${period}. Only queries that several people asked are listed.`),
      rows.length ? table(["Query", "People who asked", "People helped"], rows) : h("p", "No such query."),
    ),
    card("Interleaving", interleaving ? contest(interleaving) : h("p.quiet", NO_CONTEST)),
  ];
}

const NO_CONTEST =
  "No interleaved search has led to a visit. Set RERANKER_INTERLEAVE to mix our order with the engine's " +
  "on a share of searches, and see whose picks people prefer.";

function contest({ wins, losses, ties, share, low, high }) {
  const verdict =
    low > 0.5
      ? "People prefer our order."
      : high < 0.5
        ? "People prefer the engine's order."
        : "Too close to call yet.";
  const counts = Object.entries({ "Ours won": wins, "The engine's won": losses, Tied: ties });
  return [
    h(
      "p",
      h("b", verdict),
      ` Ours won ${percent(share)} of the decided searches (95% interval ${percent(low)} to ${percent(high)}).`,
    ),
    barChart(counts.map(([label, value]) => ({ label, value, figure: number(value) }))),
  ];
}
