// The operator's page. The admin key is kept for this tab only.

import { credentials, get } from "../common/api.js";
import { button, card, field, fill, h } from "../common/dom.js";
import { showBanner } from "../common/header.js";
import { load } from "../common/states.js";
import { generations } from "./generations.js";
import { health } from "./health.js";
import { results } from "./results.js";
import { rollout } from "./rollout.js";

const KEY = "reranker admin key";

export async function page() {
  document.title = "Operator – Search";
  const key = sessionStorage.getItem(KEY);
  // A header carries bytes, and the service reads a key's as UTF-8.
  if (key) credentials["X-Reranker-Admin-Key"] = String.fromCharCode(...new TextEncoder().encode(key));
  let served;
  try {
    served = await get("api/traffic");
  } catch (error) {
    if (![401, 403].includes(error.status)) throw error;
    sessionStorage.removeItem(KEY);
    return keyForm(key && (error.status === 401 ? "That is not the admin key." : error.message));
  }
  get("api/session").then(showBanner, console.warn);
  fill(document.querySelector(".identity"), key && button("Lock", () => enter("")));
  const { period, cards } = results();
  const controls = [rollout, generations].map((part) => load(h("div.group"), part));
  return [
    h("div.heading", h("h1", "Did it help?"), period),
    h("div.dashboard", cards),
    h("h2.part", "Health"),
    h("div.dashboard", health(served)),
    h("h2.part", "Controls"),
    h("div.dashboard.controls", controls),
  ];
}

function enter(key) {
  sessionStorage.setItem(KEY, key);
  location.reload();
}

function keyForm(refusal) {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    enter(key.value.trim());
  };
  const form = h("form.stacked", { onsubmit }, field("Admin key", key), h("div.actions", h("button.primary", "Open")));
  return h(
    "div.narrow",
    h("h1", "Operator"),
    card("Unlock", form, refusal && h("p.status.bad", { role: "alert" }, refusal)),
  );
}
