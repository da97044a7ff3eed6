// The form that starts a goal, or several attempts at one.

import { button, code, element, fill } from "./lib/dom.js";
import { checkbox, columns, field, keyField, limitFields } from "./lib/forms.js";
import { launchForm, limitsIn, more, permissionsField, placeFields, priceField } from "./lib/launch.js";

const LISTS = ["checks", "criteria", "protect", "hidden_checks", "hide", "copied", "attempt_models"];
const TEXTS = "objective workspace model judge_model key price permissions setup target attempts".split(" ");
const TYPING_MS = 300;

/** Returns the function that opens it. */
export function startForm(api, openBatchForm) {
  let parts = null;
  return () => {
    if (!parts?.dialog.isConnected) parts = build(api, openBatchForm);
    parts.dialog.showModal();
  };
}

function build(api, openBatchForm) {
  const warning = element("p", { id: "unmatched", class: "warning", role: "status", hidden: true });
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

  async function start(fields) {
    const unmatched = await warn(fields);
    if (!unmatched || unmatched === warnedOf) return api.post("threads", goalIn(fields));
    warnedOf = unmatched;
    parts.confirm.textContent = "Start anyway";
    warning.scrollIntoView({ block: "nearest" });
  }

  function switchToBatch() {
    parts.dialog.close();
    openBatchForm();
  }

  const parts = launchForm(api, { id: "start", title: "New goal", draft: "/new goal", body: body(warning), start });
  parts.confirm.parentElement.prepend(button("Run a batch file…", switchToBatch, { class: "plain aside" }));
  const fields = parts.form.elements;
  let typing;
  parts.form.addEventListener("input", ({ target }) => {
    if (target !== fields.protect && target !== fields.workspace) return;
    warnedOf = "";
    parts.confirm.textContent = "Start";
    clearTimeout(typing);
    typing = setTimeout(() => warn(fields).catch(() => (warning.hidden = true)), TYPING_MS);
  });
  return parts;
}

function body(warning) {
  const mono = { class: "code" };
  const lines = { class: "code", rows: 1 };
  const directions = [
    ["minimize", "Lower"],
    ["maximize", "Higher"],
  ];
  return [
    field("Goal", "objective", { rows: 3, required: true, autofocus: true, hint: "what should be true at the end" }),
    field("Checks", "checks", { ...lines, hint: "commands that must exit 0, one a line" }),
    field("Protect", "protect", { ...lines, hint: "paths that must not change, with commas or one a line" }),
    warning,
    placeFields("start"),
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
      "Several attempts",
      field("Attempts", "attempts", { inputmode: "numeric", hint: "at once, in worktrees, sharing the limits" }),
      field("Models to try", "attempt_models", { ...lines, hint: "optional, one a line; they take turns" }),
    ),
    more(
      "Key, price, judge and approvals",
      keyField(),
      priceField(),
      columns(
        field("Judged by", "judge_model", { ...mono, list: "start-model", hint: "if not the worker's model" }),
        permissionsField(),
      ),
    ),
  ];
}

function goalIn(fields) {
  const lines = (name) => fields[name].value.split("\n").filter((line) => line.trim());
  return {
    ...Object.fromEntries(TEXTS.map((name) => [name, fields[name].value])),
    ...Object.fromEntries(LISTS.map((name) => [name, lines(name)])),
    limits: limitsIn(fields),
    worktree: fields.worktree.checked,
    [fields.direction.value]: fields.measure.value,
  };
}
