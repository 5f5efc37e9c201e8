// Every page has the same shell. The last part of its address says which module fills it.

import { load } from "./common/states.js";

const PAGES = {
  "": "./search/page.js",
  document: "./reading/page.js",
  profiles: "./personal/profiles.js",
  data: "./personal/data.js",
  operator: "./operator/page.js",
};

const name = location.pathname.split("/").pop();
const main = document.querySelector("main");

// Following the link would add an entry to the history, and Back would then seem to do nothing.
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  main.focus();
});

load(main, async () => {
  const loading = import(PAGES[name]);
  if (name === "operator") return (await loading).page();
  const [{ signIn }, { showHeader }] = await Promise.all([import("./common/session.js"), import("./common/header.js")]);
  const session = await signIn();
  showHeader(session, name);
  return (await loading).page(session, Object.fromEntries(new URLSearchParams(location.search)));
});
