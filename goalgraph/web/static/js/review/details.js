// A goal's record: what it must meet, the evidence, what it has spent, and its controls.

import { button, code, element, facts, failureOutput, fill, paragraph, redraw } from "../lib/dom.js";
import { linkTo } from "../lib/route.js";
import { capital, time, visible, withCode } from "../lib/words.js";
import { usageView } from "./budget.js";
import { askToWaive, controls } from "./controls.js";
import { triesView } from "./tries.js";

/** Each is drawn from what `of` takes from the goal, and again only when that changes. */
const SECTIONS = [
  { title: "Checklist", of: (goal) => [goal.checklist, goal.words.runs], draw: checklist },
  { title: "Number to improve", of: (goal) => goal.metric, draw: (goal) => goal.metric && triesView(goal.metric) },
  { title: "Todos", of: (goal) => goal.todos, draw: (goal) => goal.todos.map(todo) },
  { title: "Unknown effects", of: (goal) => goal.unknown_effects, draw: (goal) => goal.unknown_effects.map(effect) },
  { title: "Changes to look at", of: (goal) => [goal.tampered, goal.flagged, goal.waived_paths], draw: suspects },
  { title: "Decisions left to the worker", of: (goal) => goal.decisions, draw: (goal) => goal.decisions.map(decision) },
  { title: "Usage", of: (goal) => goal.words, draw: (goal) => usageView(goal.words) },
  { title: "Setup", of: (goal) => [goal.protect, goal.worktree], draw: setup },
  { title: "Spec", of: (goal) => goal.spec, draw: (goal) => paragraph(goal.spec && withCode(goal.spec), "text") },
];

export async function showDetails(root, { api, route, watch }) {
  const summary = element("div", { id: "summary" });
  const buttons = controls(api, watch);
  const sections = SECTIONS.map(() => element("section"));
  const history = element("section");
  fill(root, element("div", { id: "details" }, summary, buttons, sections, history));

  watch((goal, isLatest) => {
    const waive = isLatest && goal.words.open && ((target, what) => askToWaive(api, target, what));
    redraw(summary, [goal.words.standing, goal.text, goal.stop_reason, goal.last_reason], () => summaryOf(goal));
    SECTIONS.forEach(({ title, of, draw }, place) =>
      redraw(sections[place], [of(goal), Boolean(waive)], () => titled(title, draw(goal, waive))),
    );
  });
  const others = (await api.get("goals")).filter((goal) => goal.id !== api.query.goal);
  fill(
    history,
    titled(
      "Other goals of this thread",
      others.map((goal) => otherGoal(goal, route)),
    ),
  );
}

function titled(title, content) {
  return [content].flat(Infinity).some(Boolean) && [element("h3", {}, title), content];
}

function summaryOf(goal) {
  const group = goal.words.capped_by;
  return [
    element(
      "h2",
      { id: "details-title", class: goal.stop_cause ? "error" : goal.status },
      `Goal: ${goal.words.standing}`,
    ),
    paragraph(goal.text, "goal-text text"),
    paragraph(goal.stop_reason && withCode(goal.stop_reason), "quiet text"),
    group && paragraph(element("a", { href: linkTo({ group }) }, "Raise the shared budget")),
    paragraph(goal.last_reason && withCode(`Last judgment: ${goal.last_reason}`), "quiet text"),
  ];
}

const tick = (mark) => element("span", { class: `tick ${mark}`, role: "img", "aria-label": mark });
const small = (text) => text && element("small", {}, text);
const line = (mark, content, action) =>
  element("div", { class: `item ${mark}` }, tick(mark), element("div", {}, content), action);
const waiveButton = (what, onclick) => button("Waive", onclick, { class: "small", "aria-label": `Waive ${what}` });

function checklist(goal, waive) {
  return goal.checklist.map((item, place) => {
    const [number, mark] = [place + 1, item.waived ? "waived" : item.done ? "done" : "open"];
    const content = [
      paragraph(withCode(`${number}. ${item.text}`)),
      item.source !== "user" && item.check && small(["Check: ", code(item.check)]),
      small(item.waived ? "Waived by you." : item.reason && withCode(item.reason)),
      small(goal.words.runs[place]),
      item.dispute && small(`The judge disputed its check: ${item.dispute}`),
      item.evidence.map(({ kind, ref, digest }) => small(`Evidence, ${kind}: ${ref} (${digest.slice(0, 8)})`)),
      mark === "open" && item.output.trim() && failureOutput(item.output.trim()),
    ];
    return line(
      mark,
      content,
      waive && mark === "open" && waiveButton(`item ${number}`, () => waive(number, item.text)),
    );
  });
}

function suspects(goal, waive) {
  const suspect = (mark, path, ...notes) =>
    line(
      mark,
      [code(visible(path)), notes.map(small)],
      waive && mark === "alarm" && waiveButton(path, () => waive(path, path)),
    );
  return [
    goal.tampered.map((path) => suspect("alarm", path, "It is protected, and was changed.")),
    goal.flagged.map(({ path, change, why, accepted }) =>
      suspect(
        accepted ? "done" : "alarm",
        path,
        `${capital(change)}: ${why}.`,
        accepted && `The judge accepted it: ${accepted}`,
      ),
    ),
    goal.waived_paths.map((path) => suspect("waived", path, "You waived its protection.")),
  ];
}

const todo = ({ text, done }) => line(done ? "done" : "open", paragraph(text));

const effect = ({ tool, arguments: given }) =>
  line("alarm", [
    code(`${tool} ${given.command ?? JSON.stringify(given)}`),
    small("It was cut off, and may have taken effect."),
  ]);

const decision = ({ question, choice }) =>
  line(choice ? "done" : "open", [paragraph(question), small(choice ?? "Not decided yet.")]);

function setup(goal) {
  return facts([
    ["Set", time(goal.created_at)],
    ["Protected", goal.protect.length && goal.protect.map((glob) => [code(glob), " "])],
    ["Worktree", goal.worktree && code(goal.worktree)],
    ["Branch", goal.branch && code(goal.branch)],
  ]);
}

function otherGoal(goal, route) {
  const link = element("a", { href: linkTo({ ...route, goal: goal.id }) }, goal.text.slice(0, 200));
  return line(goal.status === "achieved" ? "done" : "open", [link, small(goal.words.standing)]);
}
