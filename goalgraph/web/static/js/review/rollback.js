// Rolling a goal's changes back: the plan first, and afterwards the way to undo it.

import { button, code, element, fill, paragraph } from "../lib/dom.js";
import { alertLine, ask, attempt, checkbox, field, once } from "../lib/forms.js";
import { count } from "../lib/words.js";

const LEFT_ALONE = {
  changed_since: "Left alone, since someone else has changed them too",
  unsure: "Left alone, since it is not known who changed them",
  left: "Left alone, since no snapshot holds them",
};

/** What was done is told in `outcome`. */
export function askToRollBack(api, goal, { outcome, onChange }) {
  const preview = element("div", { id: "plan", "aria-live": "polite" });
  const turns = Array.from({ length: goal.turns_used }, (_, place) => [`${place + 1}`, `The end of turn ${place + 1}`]);
  const choices = [["0", "Before the goal"], ...turns, ["undo", "Before the last rollback"]];
  const chosen = () => ({ turn: form.elements.turn.value, force: form.elements.force.checked });

  const { form, confirm, alert } = ask(api.signal, {
    title: "Roll back",
    body: [field("Back to", "turn", { choices }), checkbox("Also undo files that someone else has changed too", "force"), preview],
    action: "Roll back",
    submit: async () => tell(await api.post("rollback", chosen()), "Rolled back."),
  });

  function tell(done, news) {
    const failure = alertLine();
    const undo = once(failure, async () => tell(await api.post("rollback", { turn: done.undo }), "The rollback is undone."));
    const isUndo = news !== "Rolled back.";
    const heading = element("div", { class: "buttons" }, element("b", {}, news), !isUndo && button("Undo", undo, { class: "small" }));
    fill(outcome, element("div", { class: "outcome" }, heading, planView(done, "Restored", "Removed"), failure));
    onChange();
  }

  // One plan at a time, since each holds the thread, and only the plan for the last choice may be confirmed.
  let planning = Promise.resolve();
  let changes = 0;
  form.onchange = () => {
    const change = ++changes;
    confirm.disabled = true;
    fill(preview, paragraph("Planning…", "quiet"));
    planning = planning.then(() => change === changes && attempt(alert, () => plan(change)));
  };

  async function plan(change) {
    const planned = await api.post("rollback", { ...chosen(), dry_run: true }).finally(() => fill(preview));
    if (change !== changes) return;
    fill(preview, planView(planned, "Would restore", "Would remove"));
    confirm.disabled = !planned.written.length && !planned.removed.length;
  }

  form.onchange();
}

function planView(plan, restored, removed) {
  const groups = [
    [`${restored} ${count(plan.written.length, "file")}`, plan.written],
    [`${removed} ${count(plan.removed.length, "file")}`, plan.removed],
    ...Object.entries(LEFT_ALONE).map(([name, why]) => [why, plan[name]]),
  ];
  return [
    !plan.written.length && !plan.removed.length && paragraph("No file changes."),
    groups.map(([title, paths]) => pathList(title, paths)),
    plan.lost_refs.map((note) => paragraph(note, "warning")),
  ];
}

export function pathList(title, paths) {
  const items = paths.map((path) => element("li", {}, code(path)));
  return paths.length > 0 && element("div", {}, paragraph(`${title}:`), element("ul", { class: "paths" }, items));
}
