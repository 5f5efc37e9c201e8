// The search page. The address says what is asked, and both the form and the results are drawn from it.
// The history entry also keeps the list's search id, so that a reload, Back or Previous continues the same list.

import { post } from "../common/api.js";
import { address, card, fill, h } from "../common/dom.js";
import { bookmarks } from "../common/local.js";
import { load, notice } from "../common/states.js";
import { people } from "./experts.js";
import { ANY_TASK, searchForm, SORTS } from "./form.js";
import { PAGE_SIZE, results } from "./results.js";

const DEMO_QUERIES = ["release", "contract", "security", "parental leave"];

const inAddress = () => Object.fromEntries(new URLSearchParams(location.search));

export function page(session) {
  const [heading, answers] = [h("h1.unseen"), h("div")];
  const form = searchForm(session, { onsubmit, onchange });

  function show() {
    const asked = askedIn(session, inAddress());
    heading.textContent = document.title = asked.q ? `${asked.q} – Search` : "Search";
    form.show(asked);
    const holder = h("div.answer");
    fill(answers, asked.q ? load(holder, () => answer(asked, holder)) : welcome(session));
  }

  async function answer(asked, holder) {
    const { q: query, task, type, sort, start } = asked;
    const { user, groups } = session;
    const place = { from: start, size: PAGE_SIZE, search_id: history.state?.list };
    const reply = await post("../search", { query, user, groups, task, type, sort, ...place, explain: true });
    if (!holder.isConnected) return null; // Something else has been asked meanwhile.
    history.replaceState({ list: reply.search_id ?? undefined }, "");
    if (!reply.hits.length) return nothing(asked, reply);
    return [await results(session, asked, reply, form.compare, go), people(session, asked)];
  }

  function onsubmit(event) {
    event.preventDefault();
    go(address("./", form.parameters()), null);
  }

  // These act in place, so that the keyboard's focus stays where it is.
  function onchange(event) {
    const chosen = form.parameters();
    if (chosen.q.trim() !== askedIn(session, inAddress()).q) {
      history.pushState(null, "", address("./", chosen));
    } else if (event.target === form.compare) {
      // The switch only shows what is there, so flicking it is not another search.
      return history.replaceState(history.state, "", address("./", { ...chosen, page: inAddress().page }));
    } else {
      history.replaceState(null, "", address("./", chosen));
    }
    show();
  }

  /** As if a new page had loaded. Unless it is given no state, it continues the list. */
  function go(href, state = history.state) {
    history.pushState(state, "", href);
    show();
    document.querySelector("main").focus();
    scrollTo(0, 0);
  }

  addEventListener("popstate", show);
  show();
  return [heading, form.element, answers];
}

function askedIn(session, { q = "", task, type, sort, page, compare }) {
  return {
    q: q.trim(),
    task: task === ANY_TASK ? undefined : task || session.usualTask,
    type: type || undefined,
    sort: Object.hasOwn(SORTS, sort) ? sort : "relevance",
    start: PAGE_SIZE * (Math.max(1, parseInt(page) || 1) - 1),
    compare: compare !== undefined,
  };
}

function nothing({ q, type, start }, { total }) {
  const again = (label, changes) => h("a", { href: address("./", { ...inAddress(), page: "", ...changes }) }, label);
  if (total && start) return notice("There are no more results", again("Back to the first page"));
  const advice = type ? again("Search all types", { type: "" }) : "Check the spelling, or try other words.";
  return notice(`Nothing matches “${q}”`, advice);
}

function welcome(session) {
  const suggestions = DEMO_QUERIES.map((q) => h("a.chip", { href: address("./", { q }) }, q));
  const kept = bookmarks(session.user).map(({ href, title }) => h("li", h("a", { href }, title)));
  return h(
    "div.narrow",
    notice(
      "Find documents, and the people who know them",
      "Search learns from what helps you and your colleagues.",
      ...(session.usualTask ? [["Try ", suggestions, " and then pick another person."]] : []),
    ),
    kept.length > 0 && card("Your bookmarks", h("ul.links", kept)),
  );
}
