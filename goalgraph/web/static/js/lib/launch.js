// What the forms that start work share. Such a form keeps what was typed until the work has started.

import { byId, element, paragraph } from "./dom.js";
import { draftOf, keepDraft } from "./drafts.js";
import { columns, field, formDialog, LIMIT_NAMES } from "./forms.js";
import { go } from "./route.js";

const PERMISSIONS = [
  ["", "As the server is set"],
  ["auto", "Run them in the sandbox"],
  ["ask", "Ask me before each effect"],
];

/** `start(fields)` gives the server's answer, or nothing if the form is to stay. */
export function launchForm(api, { id, title, draft, body, start }) {
  async function submit(fields) {
    // The form may have been closed meanwhile, and a refusal must be seen.
    const started = await start(fields).catch((error) => {
      if (!parts.dialog.open) parts.dialog.showModal();
      throw error;
    });
    if (!started) return false;
    keepDraft(draft, "");
    parts.dialog.close();
    parts.dialog.remove();
    go({ thread: started.id, group: started.group });
    byId("view").focus();
  }

  const parts = formDialog({ id, title, body, action: "Start", submit });
  const { form, alert } = parts;
  alert.after(paragraph("Starting. A setup or a first measurement can take some seconds.", "busy quiet"));
  form.addEventListener("input", () => keepDraft(draft, JSON.stringify(typedInto(form))));
  restore(form.elements, JSON.parse(draftOf(draft) || "{}"));
  api.get("defaults").then(
    (defaults) => showDefaults(form, id, defaults),
    () => {},
  );
  return parts;
}

export const placeFields = (id) =>
  columns(
    field("Folder", "workspace", { class: "code", list: `${id}-workspace` }),
    field("Model", "model", { class: "code", list: `${id}-model` }),
  );

export const priceField = () =>
  field("Price", "price", { hint: "`IN,OUT` in dollars per million tokens, for a model without a list price" });

export const permissionsField = () => field("Tool calls", "permissions", { choices: PERMISSIONS });

export const more = (title, ...fields) =>
  element("details", { class: "more" }, element("summary", {}, title), element("div", { class: "fields" }, fields));

export const limitsIn = (fields) => Object.fromEntries(LIMIT_NAMES.map((name) => [name, fields[name].value]));

/** A key and what is to be hidden are never stored, in the browser either. */
function typedInto(form) {
  const { key, hidden_checks, hide, ...rest } = Object.fromEntries(new FormData(form));
  return rest;
}

function restore(fields, draft) {
  for (const [name, value] of Object.entries(draft)) {
    const control = fields[name];
    if (control?.type === "checkbox") control.checked = true;
    else if (control && control.value !== value) control.value = value;
    else continue;
    control.closest("details")?.setAttribute("open", "");
  }
}

/** What a blank field stands for is said in its hint. */
function showDefaults(form, id, defaults) {
  const fields = form.elements;
  for (const name of ["workspace", "model", ...LIMIT_NAMES]) {
    const hint = document.getElementById(fields[name].getAttribute("aria-describedby"));
    if (hint && defaults[name]) hint.textContent = hint.title = `if blank: ${defaults[name]}`;
  }
  if (fields.worktree) fields.worktree.checked ||= defaults.worktree;
  for (const [name, values] of Object.entries(defaults.offers)) {
    const options = values.map((value) => element("option", { value }));
    form.append(element("datalist", { id: `${id}-${name}` }, options));
  }
}
