// The search form. It shows what the address asks for, and says what its controls now ask for.

import { get, userPath } from "../common/api.js";
import { address, field, h, select } from "../common/dom.js";
import { capitalised } from "../common/words.js";

export const SORTS = { relevance: "Relevance", date: "Newest", title: "Title" };
export const ANY_TASK = "-"; // Needed only in the demo, where no task in the address means the person's usual one.

// A menu can do without its further choices, and the search itself says so if the service is down.
const ignore = () => {};

export function searchForm(session, { onsubmit, onchange }) {
  const [words, task] = [box(), taskMenu(session)];
  const type = select({ name: "type" }, [["", "All types"]]);
  const sort = select({ name: "sort" }, Object.entries(SORTS));
  const compare = h("input", { type: "checkbox", role: "switch", name: "compare" });
  const refinements = [
    field("Type", type),
    field("Sort by", sort),
    h("label.switch", compare, "Compare with the engine's order"),
  ];
  const element = h(
    "form.search",
    { role: "search", autocomplete: "off", onsubmit },
    h("div.box", words, h("button.primary", "Search")),
    h("div.choices", { onchange }, field("Task", task), refinements),
  );
  let typesOf;

  function show(asked) {
    words.value = asked.q;
    words.autofocus = !asked.q;
    if (asked.q && asked.q !== typesOf) {
      type.length = 1;
      typesOf = asked.q;
      get(address("api/types", { q: asked.q })).then((types) => typesOf === asked.q && offer(type, types), ignore);
    }
    choose(task, asked.task);
    choose(type, asked.type);
    sort.value = asked.sort;
    Object.assign(compare, { checked: asked.compare, disabled: asked.sort !== "relevance" });
    for (const control of refinements) control.hidden = !asked.q;
  }

  const parameters = () => ({
    q: words.value,
    task: task.value,
    type: type.value,
    sort: sort.value !== "relevance" && sort.value,
    compare: compare.checked && "on",
  });
  return { element, compare, show, parameters };
}

function box() {
  const input = h("input", { type: "search", name: "q", "aria-label": "Search for", maxlength: 4096 });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
  return input;
}

function taskMenu({ user, tasks, usualTask, opted_out }) {
  const any = [usualTask ? ANY_TASK : "", "Any task"];
  const menu = select({ name: "task" }, [any, ...tasks.map(({ id, name }) => [id, name])]);
  const names = ({ profiles }) => profiles.map(({ name }) => name);
  if (user && !opted_out) get(userPath(user, "profiles")).then((reply) => offer(menu, names(reply)), ignore);
  return menu;
}

/** Add the values that a menu lacks. */
function offer(menu, values) {
  for (const value of values) {
    if (![...menu.options].some((option) => option.value === value)) menu.add(new Option(capitalised(value), value));
  }
}

function choose(menu, value) {
  offer(menu, value ? [value] : []);
  menu.value = value ?? menu.options[0].value;
}
