// Fields, forms and dialogs, and showing why something was refused.

import { button, element, fill } from "./dom.js";
import { withCode } from "./words.js";

let lastId = 0;
const newId = () => `part-${++lastId}`;

export const alertLine = (id) => element("p", { id, role: "alert", hidden: true });

export function showAlert(alert, text) {
  fill(alert, withCode(text));
  alert.hidden = false;
}

/** Runs `work`, and shows in `alert` why it failed. Returns the error, if there was one. */
export async function attempt(alert, work) {
  alert.hidden = true;
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") showAlert(alert, error.message);
    return error;
  }
}

/** A click handler that ignores a double click's second half, and clicks while it is at work. */
export function once(alert, work) {
  let isBusy = false;
  return async (event) => {
    if (isBusy || event?.detail > 1) return;
    isBusy = true;
    await attempt(alert, work);
    isBusy = false;
  };
}

/** A labelled control: a textarea if it has `rows`, a select if it has `choices`. Hints stand beside it, never in it. */
export function field(label, name, { hint = "", value = "", choices, ...attributes } = {}) {
  const [id, hintId] = [newId(), newId()];
  const tag = choices ? "select" : attributes.rows ? "textarea" : "input";
  const options = choices?.map(([choice, words]) => element("option", { value: choice }, words));
  const control = element(tag, { id, name, autocomplete: "off", "aria-describedby": hintId, ...attributes }, options);
  if (value) control.value = value;
  if (control.classList.contains("code")) control.spellcheck = false;
  const caption = element(
    "div",
    {},
    element("label", { for: id }, label),
    element("small", { id: hintId }, withCode(hint)),
  );
  return element("div", { class: "field" }, caption, control);
}

export function checkbox(label, name, { hint, ...attributes } = {}) {
  const hintId = newId();
  const control = element("input", { type: "checkbox", name, "aria-describedby": hintId, ...attributes });
  return element(
    "div",
    { class: "choice" },
    element("label", {}, control, label),
    element("small", { id: hintId }, hint),
  );
}

export const columns = (...fields) => element("div", { class: "columns" }, fields);

const LIMITS = [
  ["Max turns", "max_turns", "a count"],
  ["Max tokens", "max_tokens", "k and m work"],
  ["Max cost", "max_cost", "US dollars"],
  ["Max time", "max_time", "in s, m or h"],
];

export const LIMIT_NAMES = LIMITS.map(([, name]) => name);

export function limitFields(values = {}) {
  const fields = LIMITS.map(([label, name, hint]) => field(label, name, { hint, value: values[name] }));
  return element("div", { class: "columns limits" }, fields);
}

export const keyField = () =>
  field("API key", "key", {
    type: "password",
    hint: "replaces the server's for all its threads; held in memory, never stored",
  });

/** One submission at a time. A refusal keeps all that was typed, and leads to the field that it is about. */
export function onSubmit(form, alert, work) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    for (const control of form.elements) control.ariaInvalid = null;
    const error = await attempt(alert, () => work(form.elements));
    form.ariaBusy = null;
    const blamed = error?.field && form.elements[error.field];
    if (blamed) pointAt(blamed);
  };
}

function pointAt(control) {
  control.ariaInvalid = "true";
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** A modal form, which closes when `submit` succeeds, unless that returns false. */
export function formDialog({ id, title, body, action, isDangerous, submit }) {
  const [titleId, alert] = [newId(), alertLine(id && `${id}-error`)];
  const confirm = element("button", { class: isDangerous ? "danger" : "primary" }, action);
  const cancel = button("Cancel", () => dialog.close(), { autofocus: isDangerous });
  const form = element(
    "form",
    {},
    element("h2", { id: titleId }, title),
    element("div", { class: "fields" }, body),
    element("footer", {}, alert, element("div", { class: "buttons" }, cancel, confirm)),
  );
  const dialog = element("dialog", { id, "aria-labelledby": titleId }, form);
  // The second half of a double click must not press what the first has brought up, such as "Start anyway".
  confirm.onclick = (event) => {
    if (event.detail > 1) event.preventDefault();
  };
  onSubmit(form, alert, async (fields) => {
    if ((await submit(fields)) !== false) dialog.close();
  });
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat && event.target.tagName !== "TEXTAREA") event.preventDefault();
    else if (event.key === "Enter" && !event.repeat && (event.ctrlKey || event.metaKey)) confirm.click();
  };
  document.body.append(dialog);
  return { dialog, form, confirm, alert };
}

/** Opens such a dialog for one use. It closes with its view, so that it can never act on another. */
export function ask(signal, description) {
  const parts = formDialog(description);
  parts.dialog.onclose = () => parts.dialog.remove();
  signal.addEventListener("abort", () => parts.dialog.close());
  if (!signal.aborted) parts.dialog.showModal();
  return parts;
}

/** Whether the user agrees to something that cannot be undone. */
export function confirmed(signal, description) {
  return new Promise((resolve) => {
    const { dialog } = ask(signal, { ...description, isDangerous: true, submit: () => resolve(true) });
    dialog.addEventListener("close", () => resolve(false));
  });
}
