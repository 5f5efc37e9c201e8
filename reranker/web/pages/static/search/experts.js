// Who to ask: a bar chart, and the query → task → people tree.

import { get } from "../common/api.js";
import { address, card, h } from "../common/dom.js";
import { personLink } from "../common/hits.js";
import { peopleNamed, taskName } from "../common/session.js";
import { load } from "../common/states.js";
import { percent } from "../common/words.js";

const TASKS_SHOWN = 4;
const PEOPLE_IN_A_TASK = 3;

export function people(session, { q, task }) {
  if (session.experts === "off") return null;
  let asking; // One request serves both cards, unless it fails and is tried again.
  const ask = () =>
    (asking ??= get(address("../experts", { q, user: session.user, task, size: 5 })).finally(() => (asking = null)));
  return h("aside.people", { "aria-label": "People" }, expertsCard(session, ask), treeCard(session, q, ask));
}

function expertsCard(session, ask) {
  const chart = async () => {
    const { experts, experts_reason: reason } = await ask();
    const none = reason === "no_volunteers" ? "Nobody has volunteered for this yet." : "Nobody is known for this yet.";
    if (!experts.length) return [h("p.quiet", none), invitation(session)];
    const people = await peopleNamed(experts.map(({ user }) => user));
    const best = Math.max(...experts.map(({ score }) => score));
    const row = ({ user, score }) => {
      const person = people.get(user);
      const bar = h("span.bar", { style: { "--share": score / best }, "aria-hidden": "true" });
      return h("li", h("b", personLink(person)), person.role && h("small", person.role), bar);
    };
    return [h("ul.bars", experts.map(row)), invitation(session)];
  };
  return card("People to ask", load(h("div"), chart));
}

function invitation({ user, experts, volunteer, opted_out }) {
  if (!user || experts !== "volunteers" || volunteer || opted_out) return null;
  return h("p.quiet.invitation", "Happy to be asked about your subjects? ", h("a", { href: "data" }, "Volunteer"));
}

function treeCard(session, query, ask) {
  const tree = async () => {
    const { tasks } = await ask();
    if (!tasks.length) return h("p.quiet", "No task is known for this yet.");
    const shown = tasks
      .toSorted((a, b) => !a.task - !b.task) // Visits that named no task come last.
      .slice(0, TASKS_SHOWN)
      .map((task) => ({ ...task, experts: task.experts.slice(0, PEOPLE_IN_A_TASK) }));
    const people = await peopleNamed(shown.flatMap(({ experts }) => experts.map(({ user }) => user)));
    const total = tasks.reduce((sum, { weight }) => sum + weight, 0) || 1;
    const branch = ({ task, weight, experts }) =>
      h(
        "li",
        h("b", task ? taskName(session, task) : "No task given"),
        h("span.figure", percent(weight / total)),
        h(
          "ul",
          experts.map(({ user }) => h("li", personLink(people.get(user)))),
        ),
      );
    return h("div.tree", h("span.chip", query), h("ul", shown.map(branch)));
  };
  return card("People by task", load(h("div"), tree));
}
