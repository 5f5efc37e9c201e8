// Reading a hit, whatever the site calls its fields.

import { address, h } from "./dom.js";
import { capitalised, day } from "./words.js";

const SNIPPET_LENGTH = 200;
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", "#x27": "'", "#x2F": "/" };

/** A dotted name may be one key, or a path through objects and lists of them. */
function values(source, name) {
  if (Array.isArray(source)) return source.flatMap((item) => values(item, name));
  if (!source || typeof source !== "object" || !name) return [];
  if (Object.hasOwn(source, name)) return [source[name] ?? []].flat();
  const [head, ...rest] = name.split(".");
  return values(source[head], rest.join("."));
}

export function read(hit, { fields }) {
  // Of the fields that may hold a part, the first that does.
  const field = (part) => (hit._fields ?? fields)[part].find((name) => values(hit._source, name).join(""));
  const of = (part) => values(hit._source, field(part)).map(String);
  const id = of("id")[0] || hit._id;
  const [title, body] = [of("title").join(" ") || id, of("body").join("\n\n")];
  const marked = (part) => {
    const fragments = hit.highlight?.[field(part) ?? fields[part][0]];
    return fragments?.length && highlighted(fragments.join(" … "));
  };
  return {
    id,
    title,
    body,
    authors: of("author"),
    facts: [...of("type").map(capitalised), ...values(hit._source, field("date")).map(day)],
    href: address("document", { doc: id, index: hit._index }),
    markedTitle: marked("title") || title,
    snippet: excerpt(marked("body") || [body.slice(0, SNIPPET_LENGTH)], body),
  };
}

/** With an ellipsis at each end where the body goes on. */
function excerpt(parts, body) {
  const text = parts
    .map((part) => part.textContent ?? part)
    .join("")
    .trim();
  const whole = body.trim();
  return [!whole.startsWith(text.slice(0, 30)) && "… ", parts, !whole.endsWith(text.slice(-30)) && " …"];
}

/** A highlight is escaped HTML with its matches in <em>. It is never given to the browser's parser. */
function highlighted(fragment) {
  return fragment.split(/<\/?em>/).map((part, place) => {
    const text = part.replace(/&(amp|lt|gt|quot|#39|#x27|#x2F);/g, (_, name) => ENTITIES[name]);
    return place % 2 ? h("mark", text) : text;
  });
}

export const facts = (...items) =>
  h(
    "p.facts",
    items
      .flat()
      .filter(Boolean)
      .map((item) => h("span", item)),
  );
export const personLink = ({ name, url }) => (url ? h("a", { href: url }, name) : name);
