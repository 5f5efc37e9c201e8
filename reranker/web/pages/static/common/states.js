// What a part of a page shows while it loads, when it has nothing, and when it fails.

import { button, fill, h } from "./dom.js";

export const notice = (title, ...children) =>
  h(
    "div.notice",
    h("h2", title),
    children.map((each) => h("p", each)),
  );

/** Fill an element with what `render` gives, and return the element at once. */
export function load(element, render) {
  const attempt = async () => {
    element.ariaBusy = "true";
    fill(element, h("div.loading", { role: "status", "aria-label": "Loading" }, h("i"), h("i"), h("i")));
    try {
      fill(element, await render());
    } catch (error) {
      fill(element, failure(error, attempt));
    }
    element.ariaBusy = "false";
  };
  attempt();
  return element;
}

function failure(error, retry) {
  const told =
    error.status === 401
      ? notice("You are not signed in", "Open this page from your intranet, which signs you in.", error.message)
      : notice("That did not work", error.message, button("Try again", retry));
  told.classList.add("failure");
  told.role = "alert";
  return told;
}

/** A line that says how an action went: `run` shows what the action returns, or why it failed. */
export function statusLine() {
  const line = h("p.status", { role: "status" });
  const run = async (action) => {
    try {
      fill(line, await action()).classList.remove("bad");
    } catch (error) {
      fill(line, error.message).classList.add("bad");
    }
  };
  return [line, run];
}
