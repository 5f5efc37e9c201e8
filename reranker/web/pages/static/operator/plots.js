import { h, svg } from "../common/dom.js";
import { capitalised } from "../common/words.js";

const scale = (low, high, from, to) => (value) => from + ((to - from) * (value - low)) / (high - low);
const text = (x, y, content, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, content);
const line = (x1, y1, x2, y2, kind = "gridline") => svg("line", { x1, y1, x2, y2, class: kind });
const plot = (viewBox, label, ...children) => svg("svg", { viewBox, role: "img", "aria-label": label }, children);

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
