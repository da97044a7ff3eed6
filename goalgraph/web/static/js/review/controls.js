// The controls of one goal. `api` names that goal, and the server refuses an order once another has replaced it.

import { button, element, paragraph, redraw } from "../lib/dom.js";
import { alertLine, ask, columns, field, keyField, once } from "../lib/forms.js";
import { go } from "../lib/route.js";
import { withCode } from "../lib/words.js";
import { askForBudget } from "./budget.js";

export const order = (api, verb, text = "") => api.post("command", { verb, text });

/** `obstacle` is the command whose obstacle disables the control. */
const CONTROLS = [
  { label: "Pause", obstacle: "pause", act: (api) => order(api, "pause") },
  { label: "Resume", obstacle: "resume", act: (api) => order(api, "resume") },
  { label: "Verify", obstacle: "verify", act: verify },
  { label: "Set budget", obstacle: "budget", act: askForBudget },
  { label: "Add", obstacle: "add", act: askForItem },
  { label: "Edit goal", obstacle: "edit", act: askForWording },
  { label: "Change model", obstacle: "model", act: askForModel },
  { label: "Clear", obstacle: "clear", act: askToClear },
];

export function controls(api, watch) {
  const alert = alertLine("details-error");
  const open = element("div", { id: "controls" });
  const ended = element("div", { id: "audit", class: "buttons" });
  let current;

  const control = ({ label, act }, obstacle) =>
    button(
      label,
      once(alert, () => act(api, current)),
      { disabled: Boolean(obstacle), title: obstacle },
    );

  watch((goal, isLatest) => {
    current = goal;
    const obstacles = { ...goal.words.obstacles, model: goal.running ? "the goal is running" : null };
    open.hidden = !(isLatest && goal.words.open);
    redraw(
      open,
      [obstacles, open.hidden],
      () =>
        !open.hidden &&
        element(
          "div",
          { id: "buttons" },
          element(
            "div",
            { class: "buttons" },
            CONTROLS.map((it) => control(it, obstacles[it.obstacle])),
          ),
          reasons(obstacles),
        ),
    );
    redraw(
      ended,
      isLatest && goal.status === "achieved",
      (canVerify) =>
        canVerify && [
          control({ label: "Verify", act: verify }),
          element("small", {}, "Checks that the proof still holds."),
        ],
    );
  });
  return [open, ended, alert];
}

/** Each reason once, with the controls that it disables. */
function reasons(obstacles) {
  const disabled = CONTROLS.filter((it) => obstacles[it.obstacle]);
  const byReason = Map.groupBy(disabled, (it) => obstacles[it.obstacle]);
  return [...byReason].map(([why, some]) =>
    element("small", {}, withCode(`${some.map((it) => it.label).join(", ")}: ${why}.`)),
  );
}

/** Its outcome is told in the conversation. */
async function verify(api) {
  await order(api, "verify");
  if (!api.signal.aborted) go({ thread: api.query.thread });
}

export function askForSetup(api) {
  ask(api.signal, {
    title: "Change the setup",
    body: field("Setup command", "command", { class: "code", required: true, hint: "prepares the worktree" }),
    action: "Resume",
    submit: ({ command }) => api.post("setup", { command: command.value }),
  });
}

function askForItem(api) {
  const kinds = [
    ["--", "A criterion, for the judge to confirm"],
    ["--check", "A command that must exit 0"],
  ];
  ask(api.signal, {
    title: "Add to the checklist",
    body: [
      field("Kind", "kind", { choices: kinds }),
      field("Text", "text", { rows: 2, required: true, autofocus: true }),
    ],
    action: "Add item",
    submit: ({ kind, text }) => order(api, "add", `${kind.value} ${text.value.trim()}`),
  });
}

function askForWording(api, goal) {
  ask(api.signal, {
    title: "Edit the goal",
    body: [
      field("Wording", "text", { rows: 6, required: true, value: goal.text }),
      paragraph("Saving pauses the goal. Its spec is written anew, and each item must be proven again.", "quiet"),
    ],
    action: "Save",
    submit: ({ text }) => text.value === goal.text || order(api, "edit", text.value),
  });
}

export async function askForModel(api) {
  const models = await api.get("models");
  const roles = [
    ["model", "The worker, and roles that follow it"],
    ["judge_model", "The judge"],
  ];
  const { form } = ask(api.signal, {
    title: "Change the model",
    body: [
      columns(
        field("Model", "model", { class: "code", required: true, value: models.model }),
        field("For", "role", { choices: roles }),
      ),
      keyField(),
      paragraph("It is tried with one small request, and used when the goal goes on.", "quiet"),
    ],
    action: "Save",
    submit: ({ model, role, key }) => api.post("models", { model: model.value, role: role.value, key: key.value }),
  });
  form.elements.role.onchange = ({ target }) => (form.elements.model.value = models[target.value] ?? "");
}

function askToClear(api) {
  ask(api.signal, {
    title: "Clear this goal?",
    body: paragraph("It ends unachieved, and cannot be resumed. Your files stay as they are."),
    action: "Clear goal",
    isDangerous: true,
    submit: () => order(api, "clear"),
  });
}

/** `target` is an item's number or a path. */
export function askToWaive(api, target, words) {
  const isItem = typeof target === "number";
  const loss = isItem ? "The goal can then be achieved without it." : "It may then be changed in any way.";
  ask(api.signal, {
    title: "Waive this?",
    body: [paragraph(withCode(words), "text"), paragraph(`${loss} This cannot be taken back.`, "quiet")],
    action: "Waive",
    isDangerous: true,
    submit: () => api.post("command", { verb: "waive", text: String(target), item: isItem ? words : null }),
  });
}
