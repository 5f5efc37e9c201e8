import { button, field, fill, h, select } from "./dom.js";
import { pick, signOut } from "./session.js";

export function showHeader(session, current) {
  const demo = Boolean(session.usualTask);
  const pages = [
    ...(session.user
      ? [
          ["profiles", "Task profiles"],
          ["data", "My data"],
        ]
      : []),
    ...(demo ? [["operator", "Operator"]] : []),
  ];
  const links = pages.map(([name, label]) => h("a", { href: name, "aria-current": name === current && "page" }, label));
  fill(document.querySelector("header nav"), links);
  fill(document.querySelector(".identity"), demo ? picker(session) : name(session));
  showBanner(session);
}

export function showBanner({ cast }) {
  const banner = h("p.banner", "Demo: Larkfield is fictional, and its history is simulated.");
  if (cast.length && !document.querySelector(".banner")) document.querySelector("header").prepend(banner);
}

function picker({ cast, user }) {
  const choices = cast.map(({ person }) => [person.id, `${person.name}, ${person.role}`]);
  return field("You are", select({ onchange: ({ target }) => pick(target.value) }, choices, user));
}

function name({ person, token }) {
  return [h("span", person?.name ?? "Not signed in"), token && button("Sign out", signOut)];
}
