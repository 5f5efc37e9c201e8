// What the serving generation has learned, for the curious.

import { get } from "../common/api.js";
import { card, h, table } from "../common/dom.js";
import { load } from "../common/states.js";
import { capitalised, number, percent, signed, spaced, WEIGHTS } from "../common/words.js";
import { membershipPlot, ratingsPlot } from "./plots.js";

const SETS = ["low", "medium", "high"];
const LEAST_EFFECT = 0.005; // Anything less would be shown as zero.

export const internals = ({ check, ...report }) =>
  h("div.dashboard", weights(check), learnedRules(), ratings(report.relevance), thesisRules(report.rules));

function weights({ parts = {} }) {
  const rows = Object.entries(parts).map(([name, lost]) => [`${WEIGHTS[name]} (${name})`, signed(lost, 3)]);
  const note = h("p.quiet", "How much nDCG@10 on held-out searches would be lost without each weight.");
  return rows.length > 0 && h("div.wide", card("What each weight adds", note, table(["Weight", "nDCG@10"], rows)));
}

/** The default method's rules, the strongest first. */
function learnedRules() {
  const render = async () => {
    const { weights: names, lows, steps, conditions, consequents } = await get("api/rules");
    const effective = conditions
      .map((condition, rule) => ({ condition, effect: consequents[rule] }))
      .filter(({ effect }) => Math.abs(effect) >= LEAST_EFFECT)
      .sort((a, b) => Math.abs(b.effect) - Math.abs(a.effect));
    if (!effective.length) return h("p.quiet", "No rule has been learned, so a score is the sum of the four weights.");
    const inWords = ({ condition, effect }) =>
      h("li", `${capitalised(condition)}, then `, h("b", signed(effect)), ".");
    return [
      h("p.quiet", "A score is the sum of the four weights. Each rule adds its amount, as far as its condition holds."),
      h(
        "div.memberships",
        names.map((name, place) => membershipPlot(evenSets(`${name} weight`, lows[place], steps[place]))),
      ),
      h("ol.rules", { tabindex: 0, "aria-label": "Rules" }, effective.map(inWords)),
    ];
  };
  return card("Learned rules", load(h("div"), render));
}

/** A weight is wholly low up to `low`, wholly medium one step above, and wholly high from two steps on. */
function evenSets(name, low, step) {
  const peak = (set) => Number((low + step * Math.min(2, Math.max(0, set))).toFixed(2));
  const sets = SETS.map((label, set) => ({ name: label, points: [set - 1, set, set + 1].map(peak) }));
  return { name, sets, range: [peak(0), peak(2)] };
}

function thesisRules({ rule_base: { inputs, output, rules }, fold_accuracy, majority_accuracy }) {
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
    "Rules of the thesis method",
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
