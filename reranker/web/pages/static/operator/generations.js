// The kept generations with their lift, rollback, and what the serving one has learned.

import { get, post } from "../common/api.js";
import { button, card, fill, h, table } from "../common/dom.js";
import { statusLine } from "../common/states.js";
import { moment, number, percent, signed, spaced } from "../common/words.js";
import { membershipPlot, ratingsPlot } from "./plots.js";

const BLENDS = { fitted: "Fitted", prior: "Prior weights", engine: "Engine's order" };

export async function generations() {
  const group = h("div.group");
  const [status, run] = statusLine();

  const serve = (id) =>
    confirm(`Serve generation ${id} to everyone?`) &&
    run(async () => {
      await post("api/rollback", { generation: id });
      await show();
      return `Generation ${id} is now serving.`;
    });

  async function show() {
    const { serving, mode, generations: kept } = await get("api/generations");
    const row = ({ id, trained_at, report: { visits, check } }) => [
      id,
      moment(trained_at),
      number(visits),
      BLENDS[check.blend],
      check.lift ? `${check.before.toFixed(3)} → ${check.after.toFixed(3)}` : "Not measured",
      check.lift && `${signed(check.lift.mean, 3)} (${signed(check.lift.low, 3)} to ${signed(check.lift.high, 3)})`,
      id === serving ? h("span.move.up", "Serving") : button(id < serving ? "Roll back" : "Serve", () => serve(id)),
    ];
    const headings = ["Generation", "Trained", "Visits", "Blend", "nDCG@10", "Lift (95% interval)", "State"];
    const list = card(
      "Generations",
      h("p.quiet", `The mode is ${mode}. Lift is over the engine's order, on held-out searches.`),
      kept.length
        ? table(headings, kept.map(row).reverse())
        : h("p", "There is no generation yet. Run “reranker train”."),
      status,
    );
    list.classList.add("wide");
    const report = kept.find(({ id }) => id === serving)?.report;
    return fill(group, list, report && [rules(report.rules), ratings(report.relevance)]);
  }

  return show();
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
