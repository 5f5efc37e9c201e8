// "Why this result": where the engine had it, and which of its four weights set it apart from the page's other hits.

import { h } from "../common/dom.js";
import { WEIGHTS } from "../common/words.js";

// For a weight that is low beside the others' although nothing counts against the hit.
const OUTDONE = {
  text: "Other results here match them better",
  document: "They got more from other results here",
  user: "Other results here suit you better",
  task: "Searches like this led to other results here more often",
};
const SLIGHT = 0.1; // Of the largest difference that any weight makes on the page.

/** Gives the function that explains one of these hits, at its rank. */
export function explainer(hits) {
  const page = hits.flatMap((hit) => hit._rerank_explanation ?? []);
  const lead = (explanation, scoreOf) => scoreOf(explanation) - median(page.map(scoreOf));
  const leads = (explanation) =>
    Object.keys(explanation.weights ?? {}).map((weight) => ({
      weight,
      score: lead(explanation, ({ weights }) => weights[weight]),
    }));
  const least = SLIGHT * Math.max(0, ...page.flatMap(leads).map(({ score }) => Math.abs(score)));

  /** A weight gives one reason, which pulls the way that it does, so its reasons can't contradict each other. */
  function worded(explanation, { weight, score }) {
    const sign = Math.sign(score);
    const agreeing = explanation.signals.filter((each) => each.weight === weight && sign * each.score > 0);
    const pull = (reason) => sign * lead(explanation, ({ signals }) => total(signals, reason));
    const reasons = agreeing.map(({ reason }) => reason).filter((reason) => reason && pull(reason) > 0);
    return { weight, score, reason: reasons.sort((a, b) => pull(b) - pull(a))[0] ?? (sign < 0 && OUTDONE[weight]) };
  }

  return ({ _rerank_explanation: explanation, _engine_rank: before }, rank) => {
    if (!explanation) return null;
    const holds = explanation.signals.filter(({ weight }) => !weight);
    const telling = leads(explanation)
      .filter(({ score }) => Math.abs(score) > least)
      .sort((a, b) => Math.abs(b.score) - Math.abs(a.score))
      .map((each) => worded(explanation, each));
    const reasons = [...holds, ...telling].filter(({ reason }) => reason);
    reasons.push(...cause(explanation.signals, reasons, Math.sign((before ?? rank) - rank)));
    const told = h("div", h("p", placing(before, rank)), reasons.length > 0 && h("ul", reasons.map(item)));
    return h("details.why", h("summary", "Why this result"), told);
  };
}

function placing(before, rank) {
  if (!before) return "It does not match your words. It was added because it helped colleagues who used them.";
  if (before === rank) return `It is number ${rank}, where the search engine put it.`;
  return `It moved ${before > rank ? "up" : "down"} from number ${before}, where the search engine put it.`;
}

/** A whole page may have moved for one reason, which then sets no hit apart. It still explains a hit's move. */
function cause(signals, given, direction) {
  if (given.some(({ score }) => direction * score > 0)) return [];
  const untold = ({ weight }) => weight && weight !== "text" && !given.some((told) => told.weight === weight);
  return signals.filter((each) => each.reason && direction * each.score > 0 && untold(each)).slice(0, 1);
}

function item({ reason, score, weight }) {
  const side = h("span.unseen", score > 0 ? "In its favour. " : "Against it. ");
  return h(score > 0 ? "li.for" : "li.against", side, weight && h("b", `${WEIGHTS[weight]}: `), `${reason}.`);
}

const total = (signals, reason) => signals.reduce((sum, each) => sum + (each.reason === reason ? each.score : 0), 0);

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}
