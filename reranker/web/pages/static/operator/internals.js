// What the serving generation has learned, for the curious.

import { card, h, table } from "../common/dom.js";
import { number, percent, signed, spaced, WEIGHTS } from "../common/words.js";
import { membershipPlot, ratingsPlot } from "./plots.js";

export const internals = ({ check, ...report }) =>
  h("div.dashboard", weights(check), rules(report.rules), ratings(report.relevance));

function weights({ parts = {} }) {
  const rows = Object.entries(parts).map(([name, lost]) => [`${WEIGHTS[name]} (${name})`, signed(lost, 3)]);
  const note = h("p.quiet", "How much nDCG@10 on held-out searches would be lost without each weight.");
  return rows.length > 0 && h("div.wide", card("What each weight adds", note, table(["Weight", "nDCG@10"], rows)));
}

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
