// "Why this result": where the engine had it, and the strongest reason under each of the four weights.

import { h } from "../common/dom.js";

const WEIGHTS = { text: "Your words", document: "Colleagues", user: "You", task: "Your task" };
const SLIGHT = 0.1; // Of the strongest reason.
const MOST_REASONS = 4;

export function why({ _rerank_explanation: { signals }, _engine_rank: before }, rank) {
  const item = ({ reason, score, weight }) =>
    h(
      score > 0 ? "li.for" : "li.against",
      h("span.unseen", score > 0 ? "In its favour. " : "Against it. "),
      WEIGHTS[weight] && h("b", `${WEIGHTS[weight]}: `),
      reason.replace(/\.?$/, "."),
    );
  const reasons = h("ul", strongest(signals).map(item));
  return h("details.why", h("summary", "Why this result"), h("div", h("p", placing(before, rank)), reasons));
}

function placing(before, rank) {
  if (!before) return "It does not match your words. It was added because it helped colleagues who used them.";
  if (before === rank) return `It is number ${rank}, where the search engine put it.`;
  return `It moved ${before > rank ? "up" : "down"} from number ${before}, where the search engine put it.`;
}

/** Each weight gives one reason, and only one that pulls the way that it does, so no two can contradict each other. */
function strongest(signals) {
  const total = (parts) => parts.reduce((sum, { score }) => sum + score, 0);
  const leading = (parts) => {
    const sign = Math.sign(total(parts));
    const worded = Map.groupBy(parts, ({ reason }) => reason).values();
    const reasons = [...worded].map((same) => ({ ...same[0], score: total(same) }));
    const agreeing = reasons.filter(({ reason, score }) => reason && sign * score > 0);
    return agreeing.sort((a, b) => sign * (b.score - a.score)).slice(0, 1);
  };
  const weights = Map.groupBy(signals, ({ weight, reason }) => weight ?? reason);
  const reasons = [...weights.values()].flatMap(leading).sort((a, b) => Math.abs(b.score) - Math.abs(a.score));
  const least = SLIGHT * Math.abs(reasons.find(({ weight }) => weight)?.score ?? 0);
  return reasons.filter(({ score }) => Math.abs(score) >= least).slice(0, MOST_REASONS);
}
