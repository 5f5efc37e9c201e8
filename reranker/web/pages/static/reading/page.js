// One document, with the ways to say that it helped, and the documents of interest beside it.

import { get } from "../common/api.js";
import { address, button, card, download, fill, h } from "../common/dom.js";
import { facts, personLink, read } from "../common/hits.js";
import { isBookmarked, ratingOf, setBookmark, setRating } from "../common/local.js";
import { peopleNamed } from "../common/session.js";
import { load, notice } from "../common/states.js";

const ENGINES = {
  content: "Similar text",
  readers: "Popular with similar readers",
  clickstream: "Often read next",
  knowledge: "Fits your profile",
};

export async function page(session, { doc, index }) {
  const found = await get(address("api/document", { doc, index, user: session.user })).catch((error) => {
    if (![400, 404].includes(error.status)) throw error;
  });
  if (!found) return notice("There is no such document", "It may have been removed, or you may not have access to it.");
  const { hit, collection } = found;
  const text = read(hit, session);
  const authors = [...(await peopleNamed(text.authors)).values()];
  document.title = text.title;
  const rated = window.reranker?.page(text.id, collection) ?? found.rating ?? ratingOf(session.user, text);
  const fromHere = document.referrer && history.length > 1;
  return h(
    "div.answer",
    h(
      "div",
      fromHere &&
        h(
          "p.back",
          button("← Back", () => history.back()),
        ),
      h(
        "article.card",
        h("h1", text.title),
        facts(text.facts, authors.map(personLink)),
        actions(session, text, hit._source.url),
        text.body.split(/\n\s*\n/).map((paragraph) => h("p.prose", paragraph)),
      ),
      window.reranker && rating(session, text, rated),
    ),
    h(
      "aside",
      card(
        "Documents of interest",
        load(h("div"), () => related(session, text.id, collection)),
      ),
    ),
  );
}

function actions({ user }, text, url) {
  const bookmark = ({ target }) => {
    const wanted = !isBookmarked(user, text);
    setBookmark(user, text, wanted);
    target.ariaPressed = wanted;
    if (wanted) window.reranker?.mark("bookmarked");
  };
  const save = () => {
    download(`${text.title.slice(0, 100)}.txt`, "text/plain", `${text.title}\n\n${text.body}\n`);
    window.reranker?.mark("saved");
  };
  return h(
    "div.actions",
    button("Bookmark", bookmark, { "aria-pressed": String(isBookmarked(user, text)) }),
    button("Save", save),
    button("Print", () => print()),
    /^https?:\/\//.test(url) && h("a.button", { href: url }, "Open the original"),
  );
}

function rating(session, text, rated) {
  if (session.opted_out) return null;
  const thanks = h("p.status", { role: "status" }, rated && `You rated this ${rated} out of 10.`);
  const onchange = ({ target }) => {
    window.reranker.rate(Number(target.value));
    if (session.token) setRating(session.user, text, Number(target.value));
    fill(thanks, `Thank you. You rated this ${target.value} out of 10.`);
  };
  const points = Array.from({ length: 10 }, (_, place) => place + 1).map((value) =>
    h("label", h("input", { type: "radio", name: "rating", value, checked: value === rated }), value),
  );
  return h(
    "fieldset.card.rating",
    { onchange },
    h("legend", "How useful was this?"),
    h("div.points", points),
    h("p.ends", h("span", "No help"), h("span", "Just what I needed")),
    thanks,
  );
}

async function related(session, doc, collection) {
  const { hits } = await get(address("../related", { doc, collection, user: session.user, size: 6 }));
  const item = (hit) => {
    const { href, title } = read(hit, session);
    const guessed = Object.entries(hit._predicted ?? {}).map(([field, value]) => `Predicted ${field}: ${value}`);
    return h(
      "li",
      h("a", { href }, title),
      facts(
        hit._engines.map((name) => ENGINES[name] ?? name),
        guessed,
      ),
    );
  };
  return hits.length ? h("ul.links", hits.map(item)) : h("p.quiet", "Nothing related was found.");
}
