// A change to the user's files: its plan comes first, and afterwards the way to undo it.

import { button, code, element, fill, paragraph } from "../lib/dom.js";
import { alertLine, ask, attempt, once } from "../lib/forms.js";
import { visible } from "../lib/words.js";

/**
 * `run(fields)` asks the server for a plan, and `run(fields, plan)` carries it out. `show(result)` draws either,
 * `isPossible(plan, fields)` says whether it can be carried out, and `onDone(result)` takes the result.
 */
export function askWithPlan(signal, { title, body, run, show, isPossible, onDone, actionFor = () => title }) {
  const preview = element("div", { id: "plan", "aria-live": "polite" });
  let shownPlan;
  const submit = async (fields) => onDone(await run(fields, shownPlan));
  const { form, confirm, alert } = ask(signal, { title, body: [body, preview], action: title, submit });

  // One plan at a time, since each holds the thread, and only the plan for the last choice may be confirmed.
  let planning = Promise.resolve();
  let changes = 0;

  async function plan(change) {
    const planned = await run(form.elements).finally(() => change === changes && fill(preview));
    if (change !== changes) return;
    shownPlan = planned;
    fill(preview, show(planned));
    confirm.disabled = !isPossible(planned, form.elements);
  }

  form.onchange = () => {
    const change = ++changes;
    confirm.disabled = true;
    confirm.textContent = actionFor(form.elements);
    fill(preview, paragraph("Planning…", "quiet"));
    planning = planning.then(() => change === changes && attempt(alert, () => plan(change)));
  };
  form.onchange();
}

export function showOutcome(place, heading, content, undo) {
  const failure = alertLine();
  const hadFocus = place.contains(document.activeElement);
  const top = [element("b", {}, heading), undo && button("Undo", once(failure, undo), { class: "small" })];
  fill(
    place,
    element("div", { class: "outcome", tabindex: -1 }, element("div", { class: "buttons" }, top), content, failure),
  );
  if (hadFocus) place.firstChild.focus();
}

export function pathList(title, paths) {
  const items = paths.map((path) => element("li", {}, code(visible(path))));
  return paths.length > 0 && element("div", {}, paragraph(`${title}:`), element("ul", { class: "paths" }, items));
}
