// Who is asking: a signed token's user, the sign-on proxy's, or in the demo, whoever the visitor picked.

import { credentials, get, post } from "./api.js";

const TOKEN = "reranker token";
const PICKED = "reranker demo person";

export async function signIn() {
  takeTokenFromAddress();
  addEventListener("hashchange", () => takeTokenFromAddress() && location.reload());
  const token = localStorage.getItem(TOKEN);
  if (token) credentials["X-Reranker-Token"] = token;
  const session = await get("api/session").catch((error) => {
    if (!token || error.status !== 401) throw error;
    // An expired token must not stand in the way of a sign-on.
    localStorage.removeItem(TOKEN);
    delete credentials["X-Reranker-Token"];
    return get("api/session").catch(() => Promise.reject(error));
  });
  const picked = session.cast.find(({ person }) => person.id === localStorage.getItem(PICKED)) ?? session.cast[0];
  if (!session.person && picked) Object.assign(session, picked, { usualTask: picked.task });
  session.user = session.person?.id;
  session.token = credentials["X-Reranker-Token"];

  window.rerankerToken = () => session.token;
  window.reranker?.configure({ user: session.user });
  return session;
}

/** A fragment reaches no server's log, and is taken out of the history here. */
function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  location.reload();
}

/** The query stays, so that two people's results are easy to compare. */
export function pick(user) {
  localStorage.setItem(PICKED, user);
  const url = new URL(location);
  for (const name of ["task", "page"]) url.searchParams.delete(name);
  history.replaceState(null, "", url);
  location.reload();
}

export async function peopleNamed(users) {
  const people = users.length ? await post("api/names", { users: [...new Set(users)] }) : [];
  return new Map(people.map((person) => [person.id, person]));
}

export const taskName = (session, task) => session.tasks.find(({ id }) => id === task)?.name ?? task;
