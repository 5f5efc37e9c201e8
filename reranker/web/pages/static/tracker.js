// Reports what people are shown, what they open and how they read it. See docs/tracker.md.
// Keys and copies are counted: what they hold is never recorded.
(() => {
  "use strict";
  const MINUTE = 60_000;
  const SITTING = 30 * MINUTE;
  const KEPT = 24 * 60 * MINUTE;
  const ASK_AFTER = 15; // Seconds of reading.
  const AMOUNTS = `dwell copies clicks mouse_moves scrolls page_keys arrow_keys scrollbar_clicks
    arrow_key_time scrollbar_time`.split(/\s+/);

  const script = document.currentScript;
  const endpoint = new URL("events", script.src);
  const options = { ask: 0.05, sites: "", ...script.dataset };

  const on = (type, listener) => addEventListener(type, listener, { capture: true, passive: true });
  const newId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");
  const now = () => new Date().toISOString();
  const age = (time) => Date.now() - Date.parse(time);

  // Each person's entries are kept apart. Where storage is blocked, they last as long as the page.
  function shelf(storage, name) {
    let store = {};
    try {
      window[storage].reranker = "";
      store = window[storage];
    } catch {}
    const prefix = () => `reranker ${name} ${JSON.stringify(options.user ?? "")} `;
    const keys = () =>
      Object.keys(store).flatMap((key) => (key.startsWith(prefix()) ? key.slice(prefix().length) : []));
    const get = (key) => JSON.parse(store[prefix() + key] ?? null);
    const put = (key, value) => (store[prefix() + key] = JSON.stringify(value));
    const take = (key) => {
      const value = get(key);
      delete store[prefix() + key];
      return value;
    };
    return { keys, get, put, take };
  }
  const outbox = shelf("localStorage", "outbox");
  const opened = shelf("localStorage", "opened"); // Clicks that no document page has taken over yet.
  const tab = shelf("sessionStorage", "tab");

  // Whose report it is. People may share a browser, and without `data-user` only the token says who is here.

  const browser = shelf("localStorage", "browser");
  const loaded = now();
  let token, owner, renewal;

  const begin = (type) => ({ type, id: newId(), time: now(), user: options.user ?? owner });
  const anothers = (event) => owner && event.user !== owner;

  function renew() {
    const fetched = async () => (await fetch(options.tokenUrl, { credentials: "include" })).json();
    const callback = options.tokenUrl ? fetched : window.rerankerToken;
    return (renewal ??= Promise.resolve()
      .then(callback)
      .then((given) => {
        [token, owner] = [given?.token ?? given, given?.user];
        if (owner) claim();
      })
      .finally(() => (renewal = null)));
  }

  // What was noted with no token names nobody. It is dropped if the browser may have changed hands since.
  function claim() {
    const sameHands = (browser.get("owner") ?? owner) === owner;
    const whose = (event) => event.user ?? (sameHands || event.time >= loaded ? owner : null);
    browser.put("owner", owner);
    for (const store of [outbox, opened, tab]) {
      for (const key of store.keys()) {
        const event = store.get(key);
        if (whose(event)) store.put(key, { ...event, user: whose(event) });
        else store.take(key);
      }
    }
    if (!visit) return;
    visit.user = whose(visit);
    if (!anothers(visit)) return;
    const { doc, collection } = visit;
    visit = null;
    page(doc, collection);
  }

  // Sending. A report stays in the outbox until it is acknowledged, and the service merges repeats.

  const sending = new Set();
  let retry;
  let pause = 1000;

  async function send(key) {
    try {
      if (!token) await renew();
      const event = outbox.get(key);
      const body = JSON.stringify(event);
      if (!event || anothers(event) || sending.has(body)) return;
      sending.add(body);
      const headers = { "Content-Type": "application/json", ...(token && { "X-Reranker-Token": token }) };
      // Browsers refuse to keep alive more than 64 KiB in all, and a character may take three bytes.
      const request = { method: "POST", headers, body, keepalive: body.length < 20_000 };
      const reply = await fetch(endpoint, request).finally(() => sending.delete(body));
      if (reply.status >= 500 || [401, 408, 429].includes(reply.status)) throw reply;
      if (JSON.stringify(outbox.get(key)) === body) outbox.take(key);
      pause = 1000;
      if (!reply.ok) console.warn("reranker refused a report:", await reply.text());
    } catch {
      token = null;
      retry ??= setTimeout(() => {
        retry = null;
        pause = Math.min(2 * pause, MINUTE);
        flush();
      }, pause);
    }
  }

  function flush() {
    for (const store of [outbox, opened]) {
      for (const key of store.keys()) if (!(age(store.get(key)?.time) < KEPT)) store.take(key);
    }
    outbox.keys().forEach(send);
  }

  function report(event) {
    outbox.put(event.id, { ...event, user: options.user ?? event.user ?? owner });
    send(event.id);
  }

  // The results.

  let click, listed;

  function shown({ search, query = "", task, docs }) {
    const id = search || newId();
    report({ ...begin("search"), id, query, task, shown: docs });
    return id;
  }

  function clicked({ search, query, task, doc, collection }) {
    click = { ...begin("visit"), search, query, task, doc, collection };
    opened.put(doc, click);
    report(click);
  }

  const contextOf = ({ dataset }) => ({
    search: dataset.rerankerSearch || undefined,
    query: dataset.rerankerQuery,
    task: dataset.rerankerTask || undefined,
  });

  function scan() {
    const list = document.querySelector("[data-reranker-search]");
    if (!list || list.dataset.rerankerShown === "false" || list.start > 1) return;
    const docs = [...list.querySelectorAll("[data-reranker-doc]")].map(({ dataset }) =>
      dataset.rerankerCollection ? [dataset.rerankerCollection, dataset.rerankerDoc] : dataset.rerankerDoc,
    );
    const results = { ...contextOf(list), docs };
    if (listed !== JSON.stringify(results)) shown(results);
    listed = JSON.stringify(results);
  }

  function follow({ target, button }) {
    const link = target.closest?.("a[href]");
    const hit = link?.closest("[data-reranker-doc]");
    const list = hit?.closest("[data-reranker-search]");
    if (!list || button > 1) return;
    scan();
    // A tagged page on another origin can't take the click over, so it reports the visit alone.
    if (link.origin !== location.origin && options.sites.split(/[\s,]+/).includes(link.origin)) {
      if (!/\.pdf$/i.test(link.pathname)) return;
    }
    clicked({ ...contextOf(list), doc: hit.dataset.rerankerDoc, collection: hit.dataset.rerankerCollection });
  }

  // For a PDF or a page without the tag, the time away from the results stands in for dwell.
  function leave() {
    if (click && age(click.time) < MINUTE / 2) tab.put("away", { doc: click.doc, time: now() });
    click = null;
    save();
  }

  function comeBack() {
    tick();
    const away = tab.take("away");
    const unclaimed = away && opened.take(away.doc);
    if (unclaimed && age(away.time) < SITTING) report({ ...unclaimed, dwell: age(away.time) / 1000 });
  }

  // The document. Every report of a visit holds its totals so far.

  let visit, reported, since, due, asking, question, held;
  const last = {};

  function page(doc, collection) {
    save();
    question?.remove();
    visit = since = null;
    if (!doc) return comeBack();
    const continues = (earlier) => earlier && age(earlier.time) < SITTING && !anothers(earlier);
    const [origin, resumed] = [opened.take(doc), tab.get("visit")];
    visit = { ...begin("visit"), doc, bookmarked: false, saved: false, printed: false };
    for (const name of AMOUNTS) visit[name] = 0;
    if (continues(origin)) Object.assign(visit, origin);
    else if (resumed?.doc === doc && continues(resumed)) visit = resumed;
    visit.collection ??= collection;
    due = 5;
    asking = !visit.rating && Math.random() < options.ask;
    tick();
    return visit.rating;
  }

  function tick() {
    if (!visit) return;
    const time = performance.now();
    if (since) {
      const seconds = Math.min((time - since) / 1000, 5); // A longer gap means that the computer slept.
      visit.dwell += seconds;
      if (held) visit[held] += seconds;
    }
    since = !document.hidden && document.hasFocus() && time;
  }

  function save() {
    tick();
    if (!visit || reported === JSON.stringify(visit)) return;
    reported = JSON.stringify(visit);
    due = Math.max(5, 2 * visit.dwell); // Ever rarer, so that a long read makes few reports.
    tab.put("visit", visit);
    report(visit);
  }

  function note(signals) {
    if (visit) Object.assign(visit, signals);
    save();
  }
  const mark = (flag) => note({ [flag]: true });
  const rate = (rating) => note({ rating, rated_at: now() });
  const count = (name) => visit && visit[name]++;

  function hold(name) {
    tick();
    held = name;
  }

  function ask() {
    asking = false;
    question = document.createElement("fieldset");
    question.className = "reranker-question";
    question.style.cssText = `position:fixed;right:0;bottom:0;margin:12px;z-index:9999;padding:12px;
      border:1px solid #888;border-radius:8px;background:Canvas;color:CanvasText;font:14px system-ui`;
    question.ariaLabel = options.question ?? "How useful is this page, from 1 to 10?";
    question.append(question.ariaLabel, document.createElement("br"));
    for (const answer of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, options.dismiss ?? "Not now"]) {
      const button = question.appendChild(document.createElement("button"));
      button.textContent = answer;
      button.style.cssText = "min-width:44px;height:44px;margin:8px 4px 0 0";
      button.onclick = () => {
        if (answer > 0) rate(answer);
        question.remove();
      };
    }
    document.body.append(question);
  }

  on("keydown", ({ key = "", repeat, ctrlKey, metaKey, target }) => {
    if (repeat || target.isContentEditable || target.matches?.("input, textarea, select")) return;
    if (key.startsWith("Page")) count("page_keys");
    if (key.startsWith("Arrow")) {
      count("arrow_keys");
      hold("arrow_key_time");
    }
    if ((ctrlKey || metaKey) && key === "d") mark("bookmarked");
    if ((ctrlKey || metaKey) && key === "s") mark("saved");
  });
  on("mousedown", ({ clientX }) => {
    if (clientX < document.documentElement.clientWidth) return;
    count("scrollbar_clicks");
    hold("scrollbar_time");
  });
  // Browsers fire these at their own rates, so a tenth of a second's movement is one, as is a whole scroll.
  on("mousemove", ({ timeStamp, buttons }) => {
    if (!buttons && held === "scrollbar_time") hold();
    if (timeStamp - last.move < 100) return;
    last.move = timeStamp;
    count("mouse_moves");
  });
  on("scroll", ({ timeStamp }) => {
    if (!(timeStamp - last.scroll < 300)) count("scrolls");
    last.scroll = timeStamp;
  });
  for (const type of ["keyup", "mouseup", "focus", "blur"]) on(type, () => hold());
  on("copy", () => count("copies"));
  on("click", () => count("clicks"));
  on("click", follow);
  on("auxclick", follow);
  on("beforeprint", () => mark("printed"));
  on("online", flush);
  on("pageshow", ({ persisted }) => persisted && comeBack());
  on("pagehide", leave);
  on("visibilitychange", () => (document.hidden ? leave() : comeBack()));

  function configure(given) {
    Object.assign(options, given);
    token = null;
    renew().catch(() => {});
    flush();
  }

  function start() {
    configure();
    page(options.doc, options.collection);
    scan();
    setInterval(() => {
      scan(); // Results may be drawn by script at any time.
      tick();
      if (visit?.dwell > due) save();
      if (asking && visit?.dwell > ASK_AFTER) ask();
    }, 1000);
  }

  window.reranker = { configure, shown, clicked, page, mark, rate };
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
