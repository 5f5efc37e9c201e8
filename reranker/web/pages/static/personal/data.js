// "My data": taking part, the history that is held, and erasing it.

import { call, get, userPath } from "../common/api.js";
import { forgetBookmarks } from "../common/bookmarks.js";
import { button, card, download, h, table } from "../common/dom.js";
import { load, notice, statusLine } from "../common/states.js";
import { counted, moment } from "../common/words.js";

const ROWS = 10;

export async function page({ user, experts }) {
  document.title = "My data";
  if (!user) return notice("You are not signed in", "Searches made here are not linked to anyone.");
  const held = h("div");
  const [status, run] = statusLine();
  const erase = () =>
    confirm("Erase your searches, visits and task profiles? This cannot be undone.") &&
    run(async () => {
      await call("DELETE", userPath(user));
      forgetBookmarks(user);
      load(held, () => history(user, erase));
      return "Your history has been erased.";
    });
  return h(
    "div.narrow",
    h("h1", "My data"),
    h("p.quiet", "Search learns from what you look for and read. Colleagues are never shown what you typed or opened."),
    choices(user, await get(userPath(user, "consent")), experts),
    card(
      "Your history",
      load(held, () => history(user, erase)),
      status,
    ),
  );
}

function choices(user, consent, experts) {
  const [status, run] = statusLine();
  const choice = (name, label, meaning) => {
    const onchange = ({ target }) =>
      run(async () => {
        try {
          consent = await call("PUT", userPath(user, "consent"), { [name]: target.checked });
        } finally {
          target.checked = consent[name];
        }
        return "Your choice has been saved.";
      });
    const box = h("input", { type: "checkbox", checked: consent[name], onchange });
    return h("label.tick", box, h("span", h("b", label), h("small", meaning)));
  };
  return card(
    "Taking part",
    choice("opted_out", "Opt out", "Nothing new is recorded, nothing is learned from you, and you are never named."),
    experts === "volunteers" && choice("volunteer", "Name me as someone to ask", "Only volunteers are named here."),
    status,
  );
}

async function history(user, erase) {
  const data = await get(userPath(user)).catch((error) => {
    if (error.status !== 403) throw error;
  });
  if (!data) {
    return h(
      "p",
      "You came here by a link that lets you search, but not read or erase a history. That protects yours from " +
        "anyone else who gets the link. Ask whoever runs search for a copy, or to erase it. You can still opt out above.",
    );
  }
  const { searches, visits, profiles } = data;
  if (!(searches.length || visits.length || profiles.length)) return h("p.quiet", "Nothing is held about you.");
  const searched = ({ time, query, task }) => [moment(time), query, task];
  const visited = ({ time, doc, dwell, rating }) => [moment(time), doc, dwell && `${Math.round(dwell)} s`, rating];
  return [
    h(
      "p",
      `${counted(searches.length, "search", "searches")}, ${counted(visits.length, "visit")} and ${counted(profiles.length, "profile")}.`,
    ),
    h(
      "div.actions",
      button("Download it all", () =>
        download("my-search-data.json", "application/json", JSON.stringify(data, null, 2)),
      ),
      button("Erase my history", erase, { class: "danger" }),
    ),
    searches.length > 0 && [
      h("h3", "Latest searches"),
      table(["When", "Query", "Task"], searches.slice(0, ROWS).map(searched)),
    ],
    visits.length > 0 && [
      h("h3", "Latest visits"),
      table(["When", "Document", "Read for", "Rating"], visits.slice(0, ROWS).map(visited)),
    ],
  ];
}
