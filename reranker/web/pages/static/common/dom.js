// Building elements. Strings only ever become text nodes or attribute values, never markup.

const isGiven = (value) => value !== undefined && value !== null && value !== false && value !== "";
const nodes = (children) => children.flat(Infinity).filter(isGiven);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (isGiven(value) || value === "") element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("p.quiet", {title: "…"}, "text", child)`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return build(element, children[0]?.constructor === Object ? children.shift() : {}, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

export function address(path, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => isGiven(value))));
  return query ? `${path}?${query}` : path;
}

export const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);
export const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", title), children);
export const field = (label, control) => h("label.field", h("span", label), control);

/** `choices` are pairs of a value and its label. */
export function select(attributes, choices, chosen) {
  const options = choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", attributes, options);
}

/** In a narrow window, each row of a `table.stacking` becomes a block, with its cells under their headings. */
export function table(headings, rows, selector = "table") {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const cell = (content, column) => h("td", { "data-heading": headings[column] }, [content]);
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  return h("div.scrolling", { tabindex: 0 }, h(selector, h("thead", h("tr", head)), h("tbody", body)));
}

export function download(name, type, content) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
