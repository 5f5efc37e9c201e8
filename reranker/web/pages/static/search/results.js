// One page of results, alone or beside the engine's own order.

import { get } from "../common/api.js";
import { address, h } from "../common/dom.js";
import { facts, read } from "../common/hits.js";
import { peopleNamed, taskName } from "../common/session.js";
import { load } from "../common/states.js";
import { counted, number, reasonInWords } from "../common/words.js";
import { explainer } from "./why.js";

export const PAGE_SIZE = 10;

export async function results(session, asked, reply, compare, turnTo) {
  const documents = reply.hits.map((hit) => read(hit, session));
  const people = await peopleNamed(documents.flatMap(({ authors }) => authors.slice(0, 1))).catch(() => new Map());
  const why = explainer(reply.hits);

  const result = (hit, place) => {
    const { id, href, markedTitle, snippet, authors, facts: known } = documents[place];
    const rank = asked.start + place + 1;
    return h(
      "li.result",
      { "data-reranker-doc": id },
      h("h3", h("a", { href }, markedTitle), movement(hit, rank)),
      h("p.snippet", snippet),
      facts(known, people.get(authors[0])?.name),
      why(hit, rank),
    );
  };
  // The service has logged what this page shows, so the tracker is told only where clicks come from.
  const tracked = {
    "data-reranker-search": reply.search_id ?? "",
    "data-reranker-query": asked.q,
    "data-reranker-task": asked.task,
    "data-reranker-shown": "false",
  };
  const ours = h("ol.results", { ...tracked, start: asked.start + 1, "aria-label": "Results" }, reply.hits.map(result));
  const theirs = h("div.theirs", h("h2", "The engine's order"));
  const lists = h("div.lists", theirs, h("div", h("h2", reply.reranked ? "Our order" : "Your results"), ours));
  compare.onchange = () => {
    const comparing = lists.classList.toggle("compared", compare.checked && !compare.disabled);
    if (comparing && theirs.childElementCount === 1) theirs.append(engineOrder(session, asked));
  };
  compare.onchange();
  return h(
    "div",
    h("p.summary", { role: "status" }, summary(session, asked, reply), caveats(reply)),
    lists,
    paging(asked, reply.total, turnTo),
  );
}

function summary(session, asked, { total, reranked, reason, task }) {
  const found = counted(total, "result");
  if (asked.sort !== "relevance") return `${found}, by ${asked.sort}.`;
  if (!reranked) return `${found}, in the engine's order. ${reasonInWords(reason)}.`;
  // Someone who has opted out gets nothing from their own history or profiles.
  const personal = session.user && !session.opted_out;
  const used = task && (personal || session.tasks.some(({ id }) => id === task));
  const inTask = used ? `, in the ${asked.task ? "" : "likeliest "}task “${taskName(session, task)}”` : "";
  return `${found}, ordered by what has helped ${personal ? "you and your colleagues" : "others"}${inTask}.`;
}

function caveats({ partial, pin }) {
  return [
    partial && " Part of the index did not answer, so there may be more.",
    pin && " The order may have changed since the page before, so a result could be repeated or missed.",
  ];
}

function movement({ _engine_rank: before }, rank) {
  if (!before) return h("span.added", { title: "It lacks your words, but has helped with them" }, "Added");
  const places = before - rank;
  const [kind, label] = places > 0 ? ["up", `▲ ${places}`] : places < 0 ? ["down", `▼ ${-places}`] : ["same", "="];
  const told = `The engine put this at ${before}`;
  return h(`span.move.${kind}`, { role: "img", title: told, "aria-label": told }, label);
}

function engineOrder(session, { q, type, start }) {
  return load(h("div"), async () => {
    const hits = await get(address("api/engine-order", { q, type, start, size: PAGE_SIZE }));
    const items = hits.map((hit) => read(hit, session)).map(({ href, title }) => h("li", h("a", { href }, title)));
    return h("ol.engine", { start: start + 1, "aria-label": "The engine's order" }, items);
  });
}

function paging({ start }, total, turnTo) {
  const [current, last] = [start / PAGE_SIZE + 1, Math.ceil(total / PAGE_SIZE)];
  const link = (page, label) => {
    const href = () => address("./", { ...Object.fromEntries(new URLSearchParams(location.search)), page });
    const onclick = (click) => {
      click.target.href = href(); // The switch may have changed the address since.
      if (click.ctrlKey || click.metaKey || click.shiftKey) return;
      click.preventDefault();
      turnTo(href());
    };
    return page >= 1 && page <= last ? h("a.button", { href: href(), onclick }, label) : h("span");
  };
  const place = h("span", `Page ${number(current)} of ${number(last)}`);
  return (
    last > 1 &&
    h("nav.paging", { "aria-label": "Result pages" }, link(current - 1, "Previous"), place, link(current + 1, "Next"))
  );
}
