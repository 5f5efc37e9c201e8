import { h } from "./dom.js";

/** A bar only repeats the figure beside it, so it is hidden from screen readers. */
export function bar(share, against = false) {
  const style = { "--share": Math.max(0, Math.min(1, share || 0)) };
  return h(against ? "span.bar.against" : "span.bar", { style, "aria-hidden": "true" });
}

/** Rows of `{label, value, figure}`, drawn to the scale of the largest. */
export function barChart(rows) {
  const largest = Math.max(...rows.map(({ value }) => Math.abs(value)));
  const row = ({ label, value, figure }) =>
    h("li", h("span", label), h("span.figure", figure), bar(Math.abs(value) / largest, value < 0));
  return h("ul.bars", rows.map(row));
}
