// Plots, drawn as SVG.

import { h, svg } from "../common/dom.js";
import { capitalised } from "../common/words.js";

export const ARMS = ["reranked", "control", "interleaved"];

const scale = (low, high, from, to) => (value) => from + ((to - from) * (value - low)) / (high - low);
const text = (x, y, content, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, content);
const line = (x1, y1, x2, y2, kind = "gridline") => svg("line", { x1, y1, x2, y2, class: kind });
const plot = (viewBox, label, ...children) => svg("svg", { viewBox, role: "img", "aria-label": label }, children);

/** A line for each arm in `series`, which gives its pairs of a date and a value. The scale starts at zero. */
export function timePlot(label, series, dates, format) {
  const [first, last] = dates.map(Date.parse);
  const top = roundedUp(Math.max(...Object.values(series).flatMap((points) => points.map(([, value]) => value))));
  const [x, y] = [first < last ? scale(first, last, 46, 252) : () => 150, scale(0, top, 108, 8)];
  const short = (date) => new Date(date).toLocaleDateString([], { day: "numeric", month: "short", timeZone: "UTC" });
  const grid = [0, top / 2, top].map((at) => [line(42, y(at), 256, y(at)), text(37, y(at) + 4, format(at), "end")]);
  const lines = Object.entries(series).map(([arm, points]) => {
    const places = points.map(([date, value]) => [x(Date.parse(date)), y(value)]);
    const titles = points.map(([date, value]) => svg("title", {}, `${short(date)}, ${arm}: ${format(value)}`));
    const dots = places.map(([cx, cy], place) => svg("circle", { cx, cy, r: 2 }, titles[place]));
    return svg("g", { class: `series ${arm}` }, svg("polyline", { points: places.join(" ") }), dots);
  });
  const ends = first < last ? [text(42, 124, short(first), "start"), text(256, 124, short(last), "end")] : [];
  const axis = ends.length ? ends : text(150, 124, short(first));
  return h("figure", h("figcaption", label), plot("0 0 260 128", `${label} by day`, grid, axis, lines));
}

/** The next round number whose half is round too. */
function roundedUp(value) {
  if (!(value > 0)) return 1;
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 0.01)));
  return unit * ([1, 2, 4, 6, 8].find((times) => times * unit >= value) ?? 10);
}

export function membershipPlot({ name, sets, range: [low, high] }) {
  const x = scale(low, high, 14, 146);
  const shape = ({ name, points }, place) => {
    const corners = points.map((point, at) => `${x(point)},${at === 0 || at === points.length - 1 ? 66 : 18}`);
    const peak = (points[1] + points.at(-2)) / 2;
    return [svg("polygon", { points: corners.join(" "), class: `set set-${place % 3}` }), text(x(peak), 11, name)];
  };
  const described = `${name}: ${sets.map((set) => `${set.name} is ${set.points.join(", ")}`).join("; ")}`;
  const ends = [low, high].map((end) => text(x(end), 80, end));
  return h("figure", plot("0 0 160 84", described, sets.map(shape), ends), h("figcaption", capitalised(name)));
}

/** Samples are pairs of a prediction and a rating. */
export function ratingsPlot(samples) {
  const [x, y] = [scale(0.5, 10.5, 40, 330), scale(0.5, 10.5, 290, 6)];
  const axes = Array.from({ length: 10 }, (_, place) => place + 1).map((point) => [
    line(x(0.5), y(point), x(10.5), y(point)),
    text(32, y(point) + 4, point, "end"),
    text(x(point), 304, point),
  ]);
  // Ratings are whole numbers, so the dots are spread sideways to show how many there are.
  const dots = samples.map(([predicted, actual], place) =>
    svg("circle", { cx: x(actual + ((place * 0.618) % 1) / 2 - 0.25), cy: y(predicted), r: 2.5, class: "dot" }),
  );
  const titles = [
    text(x(5.5), 322, "Actual rating"),
    svg("g", { transform: "rotate(-90)" }, text(-y(5.5), 10, "Predicted")),
  ];
  const described = `Predicted against actual ratings of ${samples.length} visits`;
  return h(
    "figure.ratings",
    plot("0 0 336 328", described, axes, line(x(1), y(1), x(10), y(10), "ideal"), dots, titles),
  );
}
