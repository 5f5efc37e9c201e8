// "Why this result": the signals behind a score, summed by family and put into words.

import { barChart } from "../common/bars.js";
import { h } from "../common/dom.js";
import { capitalised, signed, spaced } from "../common/words.js";

const NEGLIGIBLE = 0.005;

// A signal belongs to the first family that fits its name. Each has words for and against a hit.
const FAMILIES = [
  [/^engine_/, "The search engine rates it as a match", "The search engine ranked it low"],
  [/^content_length/, "Documents of this length tend to help", "Documents of this length help less often"],
  [/^title_/, "Its title fits your words", "A matching title has been a poor guide here"],
  [/^query_covered/, "It has your words, or was found with them", "It lacks some of your words"],
  [/^content/, "It is like what you are reading", "It is unlike what you are reading"],
  [/^like_/, "It resembles documents that were useful", "It is unlike the documents that were useful"],
  [/^(utwi|fuzzy|thesis)/, "Your words have led people to it", "Your words have seldom led people to it"],
  [/^task_/, "It has helped people in this task", "It has seldom helped in this task"],
  [/^topic_/, "It has helped with searches on this topic", "It has seldom helped with searches on this topic"],
  [/^own_/, "It has helped you before", "Your earlier visits count against it"],
  [/query/, "It has helped with searches like this one", "It has seldom helped with searches like this one"],
  [/^all_/, "It is widely read", "It is seldom found useful"],
  [/^recent_visits/, "You found it useful just now", "You opened it just now, and it did not seem to help"],
  [/^(saved_profile|knowledge)/, "It fits your task profile", "It fits your task profile less well"],
];

export function why({ signals, rules }, weight) {
  const scores = new Map();
  for (const { signal, score } of signals) {
    const family = FAMILIES.find(([names]) => names.test(signal)) ?? signal;
    scores.set(family, (scores.get(family) ?? 0) + score);
  }
  const rows = [...scores]
    .filter(([, score]) => Math.abs(score) >= NEGLIGIBLE)
    .sort(([, a], [, b]) => b - a)
    .map(([family, value]) => ({ label: inWords(family, value), value, figure: signed(value) }));
  const fired = rules.map(({ term, rule, strength }) =>
    h("li", `“${term}”: ${rule} (strength ${strength.toFixed(2)})`),
  );
  return h(
    "details.why",
    h("summary", "Why this result", weight),
    h(
      "div",
      rows.length ? barChart(rows) : h("p", "Nothing is known for or against it."),
      fired.length > 0 && h("details", h("summary", "The rules that applied"), h("ul", fired)),
    ),
  );
}

function inWords(family, score) {
  return typeof family === "string" ? capitalised(spaced(family)) : family[score > 0 ? 1 : 2];
}
