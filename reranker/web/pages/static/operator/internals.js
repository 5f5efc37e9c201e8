// What the serving generation has learned, for the curious.

import { card, h } from "../common/dom.js";
import { number, percent, signed, spaced } from "../common/words.js";
import { membershipPlot, ratingsPlot } from "./plots.js";

export const internals = (report) => h("div.dashboard", rules(report.rules), ratings(report.relevance));

function rules({ rule_base: { inputs, output, rules }, fold_accuracy, majority_accuracy }) {
  const clause = ({ name }, label) => [`${name} is `, h("b", label)];
  const inWords = ({ when, then }) =>
    h(
      "li",
      inputs.map((input, place) => [place ? " and " : "If ", clause(input, when[place])]),
      ", then ",
      clause(output, then),
      ".",
    );
  const folds = fold_accuracy.map((accuracy, fold) => `${percent(accuracy)} (${percent(majority_accuracy[fold])})`);
  return card(
    "Learned rules",
    h(
      "p.quiet",
      folds.length
        ? `Accuracy by fold, with that of always guessing the commonest label: ${folds.join(", ")}.`
        : "There are too few visits to learn from, so these are the starting rules.",
    ),
    h("div.memberships", [...inputs, output].map(membershipPlot)),
    h("ol.rules", { tabindex: 0, "aria-label": "Rules" }, rules.map(inWords)),
  );
}

function ratings({ ratings: count, r_squared, coefficients, samples }) {
  const effects = Object.entries(coefficients).map(([signal, effect]) => `${spaced(signal)} ${signed(effect)}`);
  return card(
    "Predicted against actual ratings",
    h(
      "p.quiet",
      r_squared === null
        ? `${number(count)} ratings tell too little, so the prior model judges visits.`
        : `R² is ${r_squared.toFixed(2)} on held-out visits, from ${number(count)} ratings.`,
    ),
    samples.length > 0 && ratingsPlot(samples),
    effects.length > 0 && h("p.quiet", `Effects, in rating points: ${effects.join(", ")}.`),
  );
}
