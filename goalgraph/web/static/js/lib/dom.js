// Building the page. Text from users, models and tools reaches it only as text nodes, through `element`.

export const byId = (id) => document.getElementById(id);

/** Nested lists are flattened, and what is false, null or blank is left out. */
const present = (children) => [children].flat(Infinity).filter(Boolean);

/** `attributes` may also hold event handlers, such as `onclick`. */
export function element(tag, attributes = {}, ...children) {
  return furnished(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function furnished(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

export const button = (label, onclick, attributes = {}) =>
  element("button", { type: "button", onclick, ...attributes }, label);

export const paragraph = (text, kind) => text && element("p", { class: kind }, text);

export const code = (text) => element("code", {}, text);

/** It can take the focus, so that it can be scrolled by keyboard. */
export const output = (text, kind = "") => element("pre", { class: `output ${kind}`, tabindex: 0 }, text);

/** The style sheet starts it at its end, where the cause usually is. */
export const failureOutput = (text) => output(element("span", {}, text), "failure");

/** Names with their values. A row without a value is left out. */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  return element(
    "dl",
    {},
    shown.map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

export function fill(node, ...children) {
  node.replaceChildren(...present(children));
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const drawn = new WeakMap();

/** Fills the node anew if `data` has changed. Redrawing what has not would take the selection from the user. */
export function redraw(node, data, draw) {
  const key = JSON.stringify(data ?? null);
  if (drawn.get(node) === key) return;
  drawn.set(node, key);
  const focused = node.contains(document.activeElement) && nameOf(document.activeElement);
  fill(node, draw(data));
  if (!focused) return;
  const successor = [...node.querySelectorAll("a, button:enabled, summary")].find((it) => nameOf(it) === focused);
  (successor ?? node.closest("[tabindex]"))?.focus({ preventScroll: true });
}

const nameOf = (node) => node.getAttribute("href") ?? node.ariaLabel ?? node.textContent;

/** A fold whose content is built when it is first opened. */
export function fold(attributes, summary, content) {
  const node = element("details", attributes, element("summary", {}, summary));
  const build = () => node.open && node.children.length === 1 && node.append(...present(content()));
  node.addEventListener("toggle", build);
  build();
  return node;
}

/** The tree that the server makes of Markdown. */
export function markdown(tree, kind = "") {
  const build = (node) => (typeof node === "string" ? node : element(node[0], node[1], node[2].map(build)));
  return element("div", { class: `prose ${kind}` }, tree.map(build));
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
