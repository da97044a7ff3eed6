// The form that starts a goal. It keeps what was typed until a goal has started.

import { code, element, fill } from "./lib/dom.js";
import { draftOf, keepDraft } from "./lib/drafts.js";
import { checkbox, columns, field, formDialog, keyField, LIMIT_NAMES, limitFields } from "./lib/forms.js";
import { go } from "./lib/route.js";

const DRAFT = "/new goal";
const LISTS = ["checks", "criteria", "protect", "hidden_checks", "hide", "copied"];
const TEXTS = ["objective", "workspace", "model", "judge_model", "key", "price", "permissions", "setup", "target"];
const TYPING_MS = 300;

/** Returns the function that opens it. */
export function startForm(api) {
  let parts = null;
  return () => {
    parts ??= build(api, () => (parts = null));
    parts.dialog.showModal();
  };
}

function build(api, forget) {
  const warning = element("p", { id: "unmatched", class: "warning", role: "status", hidden: true });
  const offers = element("div", { hidden: true });
  let warnedOf = "";

  async function warn(fields) {
    const { workspace, protect } = goalIn(fields);
    const globs = protect.length ? await api.post("unmatched", { workspace, protect }) : [];
    fill(
      warning,
      "No file matches ",
      globs.map((glob, place) => [place > 0 && ", ", code(glob)]),
      ". Is it spelled right?",
    );
    warning.hidden = !globs.length;
    return globs.join("\n");
  }

  async function submit(fields) {
    const unmatched = await warn(fields);
    if (unmatched && unmatched !== warnedOf) {
      warnedOf = unmatched;
      parts.confirm.textContent = "Start anyway";
      warning.scrollIntoView({ block: "nearest" });
      return false;
    }
    const { id } = await api.post("threads", goalIn(fields));
    keepDraft(DRAFT, "");
    parts.dialog.close();
    parts.dialog.remove();
    forget();
    go({ thread: id });
  }

  const parts = formDialog({ id: "start", title: "New goal", body: [body(warning), offers], action: "Start", submit });
  const fields = parts.form.elements;
  let typing;
  parts.form.oninput = ({ target }) => {
    keepDraft(DRAFT, JSON.stringify(typedInto(parts.form)));
    if (target !== fields.protect && target !== fields.workspace) return;
    warnedOf = "";
    parts.confirm.textContent = "Start";
    clearTimeout(typing);
    typing = setTimeout(() => warn(fields).catch(() => (warning.hidden = true)), TYPING_MS);
  };
  restore(fields, JSON.parse(draftOf(DRAFT) || "{}"));
  api.get("defaults").then(
    (defaults) => showDefaults(fields, offers, defaults),
    () => {},
  );
  return parts;
}

function body(warning) {
  const mono = { class: "code" };
  const lines = { class: "code", rows: 1 };
  const directions = [
    ["minimize", "Lower"],
    ["maximize", "Higher"],
  ];
  const permissions = [
    ["", "As the server is set"],
    ["auto", "Run them in the sandbox"],
    ["ask", "Ask me before each effect"],
  ];
  return [
    field("Goal", "objective", { rows: 3, required: true, autofocus: true, hint: "what should be true at the end" }),
    field("Checks", "checks", { ...lines, hint: "commands that must exit 0, one a line" }),
    field("Protect", "protect", { ...lines, hint: "paths that must not change, with commas or one a line" }),
    warning,
    columns(
      field("Folder", "workspace", { ...mono, list: "offers-workspace" }),
      field("Model", "model", { ...mono, list: "offers-model" }),
    ),
    limitFields(),
    more(
      "More proof",
      field("Criteria", "criteria", { rows: 1, hint: "for the judge to confirm, one a line" }),
      field("Hidden tests", "hidden_checks", { ...lines, hint: "commands that must exit 0 and that no model sees" }),
      field("Hide", "hide", { ...lines, hint: "paths outside the project that only those commands can read" }),
    ),
    more(
      "Worktree",
      checkbox("Work in a git worktree", "worktree", {
        hint: "Your files stay as they are. The work gets its own branch.",
      }),
      field("Setup command", "setup", { ...mono, hint: "prepares the worktree, once" }),
      field("Files to copy", "copied", { ...lines, hint: "ignored ones that the worktree needs" }),
    ),
    more(
      "A number to improve",
      field("Measuring command", "measure", { ...mono, hint: "the last number that it prints is the value" }),
      columns(
        field("Better is", "direction", { choices: directions }),
        field("Target", "target", { hint: "optional" }),
      ),
    ),
    more(
      "Key, price, judge and approvals",
      keyField(),
      field("Price", "price", { hint: "`IN,OUT` in dollars per million tokens, for a model without a list price" }),
      columns(
        field("Judged by", "judge_model", { ...mono, list: "offers-model", hint: "if not the worker's model" }),
        field("Tool calls", "permissions", { choices: permissions }),
      ),
    ),
  ];
}

const more = (title, ...fields) =>
  element("details", { class: "more" }, element("summary", {}, title), element("div", { class: "fields" }, fields));

function goalIn(fields) {
  const lines = (name) => fields[name].value.split("\n").filter((line) => line.trim());
  return {
    ...Object.fromEntries(TEXTS.map((name) => [name, fields[name].value])),
    ...Object.fromEntries(LISTS.map((name) => [name, lines(name)])),
    limits: Object.fromEntries(LIMIT_NAMES.map((name) => [name, fields[name].value])),
    worktree: fields.worktree.checked,
    [fields.direction.value]: fields.measure.value,
  };
}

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
function showDefaults(fields, offers, defaults) {
  for (const name of ["workspace", "model", ...LIMIT_NAMES]) {
    const hint = document.getElementById(fields[name].getAttribute("aria-describedby"));
    if (defaults[name]) hint.textContent = hint.title = `if blank: ${defaults[name]}`;
  }
  fields.worktree.checked ||= defaults.worktree;
  const list = ([name, values]) =>
    element(
      "datalist",
      { id: `offers-${name}` },
      values.map((value) => element("option", { value })),
    );
  fill(offers, Object.entries(defaults.offers).map(list));
}
