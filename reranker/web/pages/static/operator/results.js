// Did it help? The verdict, each measure over time, and the queries that gained, lost and fail.

import { get } from "../common/api.js";
import { address, card, field, fill, h, select, table } from "../common/dom.js";
import { load } from "../common/states.js";
import { day, number, percent, withCode } from "../common/words.js";
import { ARMS, timePlot } from "./plots.js";

const PERIODS = ["7", "28", "90"].map((days) => [days, `The last ${days} days`]);
const MOSTLY = 0.95; // With less of the journal read than this, ask again.
const [QUIET, BUSY] = [0.25, 50]; // A quiet day has under this share of the usual searches, and under this many.
const POLL_MS = 5000;

export function results() {
  const holder = h("div.group");
  const show = () => fill(holder, refreshing(period.value));
  const period = select({ onchange: show }, PERIODS, "28");
  return { period: field("Period", period), cards: show() };
}

function refreshing(days) {
  const group = h("div.group");
  async function cards() {
    const report = await get(address("api/report", { days }));
    const again = async () => group.isConnected && fill(group, await cards());
    if (report.coverage < MOSTLY) setTimeout(() => again().catch(() => load(group, cards)), POLL_MS);
    return [verdict(report), report.days.length > 0 && overTime(report), queries(report)];
  }
  return load(group, cards);
}

function verdict({ words, coverage, days, experiment }) {
  const [headings, ...rows] = words.table;
  const unread = `These figures cover ${Math.floor(100 * coverage)}% of the period's events. The rest are being read.`;
  return h(
    "section.card.wide.verdict",
    { "aria-label": "Did it help?", "data-verdict": words.verdict },
    h("h2", words.headline),
    words.warnings.map((warning) => h("p.warning", { role: "alert" }, warning)),
    words.details.map((detail) => h("p", withCode(detail))),
    coverage < 1 && h("p.quiet", unread),
    days.length > 0 && table(headings, rows, experiment ? "table.stacking" : "table"),
  );
}

function overTime({ days, measures }) {
  const all = { ...measures, searches: { label: "Searches" }, people: { label: "People" } };
  const shown = ARMS.filter((arm) => days.some(({ arms }) => arms[arm]?.searches));
  const formats = { share: percent, score: (value) => value.toFixed(2), seconds: (value) => `${Math.round(value)} s` };
  const plots = Object.entries(all).map(([name, { label, unit }]) => {
    const points = (arm) => (unit ? busyDays(days, arm) : days).map(({ date, arms }) => [date, arms[arm]?.[name]]);
    const series = Object.fromEntries(shown.map((arm) => [arm, points(arm).filter(([, value]) => value != null)]));
    return timePlot(label, series, [days[0].date, days.at(-1).date], formats[unit] ?? number);
  });
  const legend = shown.map((arm) => h(`span.key.${arm}`, arm));
  const note = h(
    "p.quiet",
    `Every logged search from ${day(days[0].date)}, by day in UTC. Rates skip very quiet days. `,
    legend,
  );
  return h("section.card.wide", { "aria-label": "Over time" }, h("h2", "Over time"), note, h("div.plots", plots));
}

/** A Sunday's two searches, or this morning's, would throw a rate to 0 or 100% and flatten the rest of its plot. */
function busyDays(days, arm) {
  const searches = ({ arms }) => arms[arm]?.searches ?? 0;
  const counts = days.map(searches).filter(Boolean);
  const median = counts.sort((a, b) => a - b)[counts.length >> 1];
  return days.filter((each) => searches(each) >= Math.min(QUIET * median, BUSY));
}

function queries({ experiment, gained, lost, failed }) {
  const listed = (headings, rows) => (rows.length ? table(headings, rows) : h("p", "There is no such query."));
  const row = ({ query, people, reranked, control }) => [
    query,
    number(people),
    reranked.toFixed(2),
    control.toFixed(2),
  ];
  const changed = (title, found) =>
    card(
      title,
      h("p.quiet", "By mean reciprocal rank, with three people or more in each arm. Some of it is chance."),
      listed(["Query", "People", "Reranked", "Control"], found.map(row)),
    );
  const failing = failed.map(({ query, people, helped }) => [query, number(people), number(helped)]);
  return h(
    "div.wide.queries",
    experiment && [changed("Queries that gained", gained), changed("Queries that lost", lost)],
    card(
      "Queries that fail",
      h("p.quiet", "Three people or more asked, and at most a third of them found something useful."),
      listed(["Query", "People", "Helped"], failing),
    ),
  );
}
