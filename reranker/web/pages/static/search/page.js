// The search page. All of its state is in its address, so any search can be linked to.

import { get, post, userPath } from "../common/api.js";
import { bookmarks } from "../common/bookmarks.js";
import { address, card, field, h, select } from "../common/dom.js";
import { load, notice } from "../common/states.js";
import { capitalised } from "../common/words.js";
import { expertsCard, treeCard } from "./experts.js";
import { PAGE_SIZE, results } from "./results.js";

const SORTS = [["relevance", "Relevance"], ["date", "Newest"], ["title", "Title"]];
const ANY_TASK = "-"; // Needed only in the demo, where no task in the address means the person's usual one.
const DEMO_QUERIES = ["release", "contract", "security", "parental leave"];

export function page(session, given) {
  const asked = {
    q: given.q ?? "",
    task: given.task === ANY_TASK ? undefined : given.task || session.usualTask,
    type: given.type || undefined,
    sort: SORTS.some(([sort]) => sort === given.sort) ? given.sort : "relevance",
    start: PAGE_SIZE * (Math.max(1, parseInt(given.page) || 1) - 1),
  };
  const searching = Boolean(asked.q.trim());
  document.title = searching ? `${asked.q} – Search` : "Search";
  return [
    h("h1.unseen", document.title),
    form(session, asked, searching, "compare" in given),
    searching ? load(h("div.answer"), () => answer(session, asked)) : welcome(session),
  ];
}

function form(session, asked, searching, comparing) {
  const submit = ({ target }) => searching && target.form.requestSubmit();
  const box = h("input", { type: "search", name: "q", value: asked.q, "aria-label": "Search for", maxlength: 4096 });
  box.autofocus = !searching;
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    box.select();
    box.focus();
  });

  const anyTask = [session.usualTask ? ANY_TASK : "", "Any task"];
  const tasks = select({ name: "task", onchange: submit }, [anyTask, ...session.tasks.map(({ id, name }) => [id, name])]);
  const types = select({ name: "type", onchange: submit }, [["", "All types"]]);
  offer(tasks, [], asked.task);
  offer(types, [], asked.type);
  // The search works without these further choices, and says so itself if the service is down.
  if (session.user) {
    get(userPath(session.user, "profiles")).then(({ profiles }) => offer(tasks, profiles.map(({ name }) => name)), () => {});
  }
  if (searching) get(address("api/types", { q: asked.q })).then((found) => offer(types, found), () => {});

  const compare = h("input", { type: "checkbox", role: "switch", name: "compare", checked: comparing, onchange: submit });
  return h(
    "form.search",
    { role: "search", action: "./" },
    h("div.box", box, h("button.primary", "Search")),
    h(
      "div.choices",
      field("Task", tasks),
      searching && [
        field("Type", types),
        field("Sort by", select({ name: "sort", onchange: submit }, SORTS, asked.sort)),
        asked.sort === "relevance" && h("label.switch", compare, "Compare with the engine's order"),
      ],
    ),
  );
}

/** Add the values that a menu lacks, and choose one if it is given. */
function offer(menu, values, chosen) {
  for (const value of chosen ? [...values, chosen] : values) {
    if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(capitalised(value), value));
  }
  if (chosen) menu.value = chosen;
}

async function answer(session, asked) {
  const { q: query, task, type, sort, start } = asked;
  const request = { query, user: session.user, task, type, sort, from: start, size: PAGE_SIZE, explain: true };
  const reply = await post("../search", request);
  if (!reply.hits.length) return nothing(asked, reply);
  const comparing = document.querySelector("[name=compare]")?.checked;
  return [await results(session, asked, reply, comparing), session.experts !== "off" && people(session, asked)];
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
  const links = (items) => h("ul.links", items.map(({ href, title }) => h("li", h("a", { href }, title))));
  const suggestions = DEMO_QUERIES.map((q) => h("a.chip", { href: address("./", { q }) }, q));
  const kept = bookmarks(session.user);
  return h(
    "div.narrow",
    notice(
      "Find documents, and the people who know them",
      "Results are ordered by what helped you and your colleagues. Choose a task to say what you are working on.",
      ...(session.usualTask ? [["Try ", suggestions, " and then pick another person."]] : []),
    ),
    kept.length > 0 && card("Your bookmarks", links(kept)),
  );
}
