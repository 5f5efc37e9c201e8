// "My data": taking part, all that is held about a person, and erasing it.

import { call, get, post, userPath } from "../common/api.js";
import { button, card, download, fill, h, table } from "../common/dom.js";
import { read } from "../common/hits.js";
import * as local from "../common/local.js";
import { taskName } from "../common/session.js";
import { act, confirmed, load, notice } from "../common/states.js";
import { counted, moment, number, spaced } from "../common/words.js";

const ROWS = 10;
const ERASE = "Erase your searches, visits and task profiles? This cannot be undone. Your bookmarks stay.";
const BY_LINK =
  "You came here by a link that lets you search, but not read or erase a history. That protects yours from " +
  "anyone else who gets the link. Ask whoever runs search for a copy, or to erase it. You can still opt out above.";

export function page(session) {
  document.title = "My data";
  if (!session.user) return notice("You are not signed in", "Searches made here are not linked to anyone.");
  const held = h("div");
  const show = () => load(held, () => history(session, erase));
  const erase = confirmed(ERASE, async () => {
    await call("DELETE", userPath(session.user));
    show();
    return "Your history has been erased.";
  });
  return h(
    "div.narrow",
    h("h1", "My data"),
    h("p.quiet", "Search learns from what you look for and read. Colleagues are never shown your history."),
    choices(session),
    card("Your history", show()),
    inThisBrowser(session),
  );
}

function choices(session) {
  const choice = (name, label, meaning) => {
    const onchange = ({ target }) =>
      act(async () => {
        try {
          Object.assign(session, await call("PUT", userPath(session.user, "consent"), { [name]: target.checked }));
        } finally {
          target.checked = session[name];
        }
        return "Your choice has been saved.";
      });
    const box = h("input", { type: "checkbox", checked: session[name], onchange });
    return h("label.tick", box, h("span", h("b", label), h("small", meaning)));
  };
  const volunteering =
    "Colleagues may then see your name beside subjects that you have read several documents on, but never which. " +
    "Otherwise you are named only for what you wrote.";
  return card(
    "Taking part",
    choice("opted_out", "Opt out", "Nothing new is recorded, nothing is learned from you, and you are never named."),
    session.experts === "volunteers" && choice("volunteer", "Name me as someone to ask", volunteering),
  );
}

async function history(session, erase) {
  const data = await get(userPath(session.user)).catch((error) => {
    if (error.status !== 403) throw error;
  });
  if (!data) return h("p", BY_LINK);
  const { searches, visits, profiles } = data;
  if (!(searches.length || visits.length || profiles.length)) {
    return h("p.quiet", "Nothing is held about you, except any choices above and the time of any erasure.");
  }
  const groups = [...new Set([...searches, ...visits].flatMap((event) => event.groups ?? []))];
  const save = () => download("my-search-data.json", "application/json", JSON.stringify(data, null, 2));
  const searched = ({ time, query, task }) => [moment(time), query, taskName(session, task)];
  const saved = ({ name, description, wanted = {} }) => {
    const preferences = Object.entries(wanted).map(([key, value]) => `${spaced(key)}: ${value}`);
    return [name, description, preferences.join(", ")];
  };
  const counts = [counted(searches.length, "search", "searches"), counted(visits.length, "visit")];
  return [
    h("p", `${counts.join(", ")} and ${counted(profiles.length, "task profile")}.`),
    groups.length > 0 && h("p", `They record you as being in: ${groups.join(", ")}.`),
    h("p.quiet", "The download also has the results that you were shown, and your counts of scrolls, clicks and keys."),
    h("div.actions", button("Download it all", save), button("Erase my history", erase, { class: "danger" })),
    paged("Searches", ["When", "Query", "Task"], searches, (some) => some.map(searched)),
    paged("Visits", ["When", "Document", "Read for", "Rating"], visits, (some) => visited(session, some)),
    paged("Task profiles", ["Name", "About", "Prefers"], profiles, (some) => some.map(saved)),
  ];
}

/** A document that has gone, or that the person may no longer see, keeps its id. */
async function visited(session, visits) {
  const docs = visits.map(({ doc, collection }) => ({ doc, collection }));
  const hits = await post("api/documents", { docs }).catch(() => []);
  return visits.map(({ time, doc, dwell, rating }, place) => {
    const text = hits[place] && read(hits[place], session);
    const name = text ? h("a", { href: text.href }, text.title) : doc;
    return [moment(time), name, dwell > 0 && `${Math.round(dwell)} s`, rating && `${rating} of 10`];
  });
}

function paged(title, headings, items, rowsOf) {
  if (!items.length) return null;
  const [rows, place] = [h("div"), h("span", { role: "status" })];
  const [newer, older] = [button("Newer", () => show(start - ROWS)), button("Older", () => show(start + ROWS))];
  let start;

  async function show(from) {
    const end = Math.min(items.length, (start = from) + ROWS);
    [newer.disabled, older.disabled] = [from === 0, end === items.length];
    fill(place, `${number(from + 1)} to ${number(end)} of ${number(items.length)}`);
    const cells = await rowsOf(items.slice(from, end));
    if (start === from) fill(rows, table(headings, cells));
  }

  show(0);
  const paging = items.length > ROWS && h("div.paging", newer, place, older);
  return h("section", { "aria-label": title }, h("h3", title), rows, paging);
}

function inThisBrowser({ user }) {
  const [bookmarks, ratings] = [local.bookmarks(user).length, local.ratings(user).length];
  if (!bookmarks && !ratings) return null;
  const kept = [bookmarks && counted(bookmarks, "bookmark"), ratings && `a copy of ${counted(ratings, "rating")}`];
  const what = kept.filter(Boolean).join(" and ");
  const remove = confirmed(`Remove ${what} from this browser?`, () => {
    local.clear(user);
    section.remove();
    return "Removed.";
  });
  const section = card("In this browser", h("p", `It keeps ${what}.`), h("div.actions", button("Remove", remove)));
  return section;
}
