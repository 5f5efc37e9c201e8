// What stays in this browser: bookmarks, and the ratings of someone who has no right to read their history back.

const key = (name, user) => `reranker ${name} ${user ?? ""}`;
const read = (name, user) => JSON.parse(localStorage.getItem(key(name, user))) ?? [];

/** Replace a document's entry, or with no `details`, remove it. */
function write(name, user, href, details) {
  const others = read(name, user).filter((each) => each.href !== href);
  localStorage.setItem(key(name, user), JSON.stringify(details ? [{ href, ...details }, ...others] : others));
}

export const bookmarks = (user) => read("bookmarks", user);
export const isBookmarked = (user, { href }) => bookmarks(user).some((each) => each.href === href);
export const setBookmark = (user, { href, title }, wanted) => write("bookmarks", user, href, wanted && { title });

export const ratings = (user) => read("ratings", user);
export const ratingOf = (user, { href }) => ratings(user).find((each) => each.href === href)?.rating;
export const setRating = (user, { href }, rating) => write("ratings", user, href, { rating });

export const clear = (user) => ["bookmarks", "ratings"].forEach((name) => localStorage.removeItem(key(name, user)));
