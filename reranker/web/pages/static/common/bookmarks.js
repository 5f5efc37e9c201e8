// Bookmarks stay in this browser. The service hears only that a visit led to one.

const key = (user) => `reranker bookmarks ${user ?? ""}`;

export const bookmarks = (user) => JSON.parse(localStorage.getItem(key(user))) ?? [];
export const isBookmarked = (user, { href }) => bookmarks(user).some((each) => each.href === href);
export const forgetBookmarks = (user) => localStorage.removeItem(key(user));

export function setBookmark(user, { href, title }, wanted) {
  const others = bookmarks(user).filter((each) => each.href !== href);
  localStorage.setItem(key(user), JSON.stringify(wanted ? [{ href, title }, ...others] : others));
}
