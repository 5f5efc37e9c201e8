// The search page. All of its state is in its address, so any search can be linked to.

import { get, post, userPath } from "../common/api.js";
import { bookmarks } from "../common/bookmarks.js";
import { address, card, field, fill, h, select } from "../common/dom.js";
import { load, notice } from "../common/states.js";
import { capitalised } from "../common/words.js";
import { expertsCard, treeCard } from "./experts.js";
import { PAGE_SIZE, results } from "./results.js";

const SORTS = [
  ["relevance", "Relevance"],
  ["date", "Newest"],
  ["title", "Title"],
];
const ANY_TASK = "-"; // Needed only in the demo, where no task in the address means the person's usual one.
const DEMO_QUERIES = ["release", "contract", "security", "parental leave"];

export function page(session, given) {
  const asked = askedIn(session, given);
  const searching = Boolean(asked.q.trim());
  const compare = h("input", { type: "checkbox", role: "switch", name: "compare", checked: "compare" in given });
  const answers = h("div");
  const show = (asked) =>
    fill(
      answers,
      load(h("div.answer"), () => answer(session, asked, compare)),
    );

  // A new query loads a new page. Any other choice acts in place, so that the keyboard's focus stays where it is.
  function choose({ target }) {
    const chosen = { ...Object.fromEntries(new FormData(target.form)), q: asked.q };
    if (target === compare) chosen.page = new URLSearchParams(location.search).get("page");
    history.replaceState(null, "", address("./", chosen));
    if (searching && target !== compare) show(askedIn(session, chosen));
  }

  document.title = searching ? `${asked.q} – Search` : "Search";
  const choices = [
    field("Task", taskMenu(session, asked)),
    searching && [
      field("Type", typeMenu(asked)),
      field("Sort by", select({ name: "sort" }, SORTS, asked.sort)),
      h("label.switch", compare, "Compare with the engine's order"),
    ],
  ];
  return [
    h("h1.unseen", document.title),
    h("form.search", { role: "search", action: "./" }, box(asked.q), h("div.choices", { onchange: choose }, choices)),
    searching ? show(asked) : welcome(session),
  ];
}

function askedIn(session, { q = "", task, type, sort, page }) {
  return {
    q,
    task: task === ANY_TASK ? undefined : task || session.usualTask,
    type: type || undefined,
    sort: SORTS.some(([known]) => known === sort) ? sort : "relevance",
    start: PAGE_SIZE * (Math.max(1, parseInt(page) || 1) - 1),
  };
}

function box(value) {
  const input = h("input", { type: "search", name: "q", value, "aria-label": "Search for", maxlength: 4096 });
  input.autofocus = !value;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
  return h("div.box", input, h("button.primary", "Search"));
}

// A menu can do without its further choices, and the search itself says so if the service is down.
const ignore = () => {};

function taskMenu({ user, tasks, usualTask }, { task }) {
  const any = [usualTask ? ANY_TASK : "", "Any task"];
  const menu = select({ name: "task" }, [any, ...tasks.map(({ id, name }) => [id, name])]);
  offer(menu, [], task);
  if (user)
    get(userPath(user, "profiles")).then(
      ({ profiles }) =>
        offer(
          menu,
          profiles.map(({ name }) => name),
        ),
      ignore,
    );
  return menu;
}

function typeMenu({ q, type }) {
  const menu = select({ name: "type" }, [["", "All types"]]);
  offer(menu, [], type);
  get(address("api/types", { q })).then((types) => offer(menu, types), ignore);
  return menu;
}

/** Add the values that a menu lacks, and choose one if it is given. */
function offer(menu, values, chosen) {
  for (const value of chosen ? [...values, chosen] : values) {
    if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(capitalised(value), value));
  }
  if (chosen) menu.value = chosen;
}

async function answer(session, asked, compare) {
  const { q: query, task, type, sort, start } = asked;
  const request = { query, user: session.user, task, type, sort, from: start, size: PAGE_SIZE, explain: true };
  const reply = await post("../search", request);
  if (!reply.hits.length) return nothing(asked, reply);
  return [await results(session, asked, reply, compare), session.experts !== "off" && people(session, asked)];
}

function people(session, { q, task }) {
  let asking; // One request serves both cards, unless it fails and is tried again.
  const ask = () =>
    (asking ??= get(address("../experts", { q, user: session.user, task, size: 5 })).finally(() => (asking = null)));
  return h("aside", { "aria-label": "People" }, expertsCard(ask), treeCard(session, q, ask));
}

function nothing({ q, task, type, start }, { total }) {
  const again = (label) => h("a", { href: address("./", { q, task }) }, label);
  if (total && start) return notice("There are no more results", again("Back to the first page"));
  return notice(`Nothing matches “${q}”`, type ? again("Search all types") : "Check the spelling, or try other words.");
}

function welcome(session) {
  const links = (items) =>
    h(
      "ul.links",
      items.map(({ href, title }) => h("li", h("a", { href }, title))),
    );
  const suggestions = DEMO_QUERIES.map((q) => h("a.chip", { href: address("./", { q }) }, q));
  const kept = bookmarks(session.user);
  return h(
    "div.narrow",
    notice(
      "Find documents, and the people who know them",
      "Results are ordered by what helped you and your colleagues in the same task.",
      ...(session.usualTask ? [["Try ", suggestions, " and then pick another person."]] : []),
    ),
    kept.length > 0 && card("Your bookmarks", links(kept)),
  );
}
