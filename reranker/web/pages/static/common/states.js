// What a part of a page shows while it loads, when it has nothing, and when it fails.

import { button, fill, h } from "./dom.js";

const TOAST_MS = 8000;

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

/** Run an action, and say how it went at the foot of the window, which is in view however long the page is. */
export async function act(action) {
  const toast = document.querySelector(".toast");
  const dismiss = () => fill(toast);
  dismiss();
  try {
    const outcome = await action();
    const told = outcome && h("p", outcome);
    fill(toast, told);
    setTimeout(() => told?.remove(), TOAST_MS);
  } catch (error) {
    fill(toast, h("p.bad", { role: "alert" }, error.message, button("Dismiss", dismiss)));
  }
}

/** A click handler that asks first. A double click's second half may land on another button, so it is ignored. */
export const confirmed = (question, action) => (click) => click.detail < 2 && confirm(question) && act(action);
