// Where each goal of a group stands, what waits for the user, the shared budget, and the controls for all of it.

import { button, element, fill, paragraph, redraw } from "../lib/dom.js";
import { alertLine, ask, once } from "../lib/forms.js";
import { linkTo } from "../lib/route.js";
import { capital, dot, visible, withCode } from "../lib/words.js";
import { askToApply } from "../review/apply.js";
import { askForBudget, usageView } from "../review/budget.js";

const FIGURES = ["Model", "Items", "Value", "Turns", "Spend"];

const order = (api, verb) => api.post("group/command", { verb });
const isOpen = ({ status }) => !["achieved", "cleared"].includes(status);

const CONTROLS = [
  { label: "Pause", when: (group) => group.running && isOpen(group), act: (api) => order(api, "pause") },
  { label: "Resume", when: (group) => group.can_resume && !group.running, act: (api) => order(api, "resume") },
  { label: "Set budget", when: isOpen, act: askForBudget },
  { label: "Clear", when: isOpen, act: askToClear },
  { label: "Apply…", when: (group) => group.can_apply, act: (api, _, outcome) => askToApply(api, outcome) },
];

export function overview(root, api) {
  const alert = alertLine("error");
  const summary = element("div", { id: "summary" });
  const controls = element("div", { id: "controls", class: "buttons" });
  const outcome = element("div", { role: "status" });
  const [questions, members, usage] = ["questions", "members", "usage"].map((id) => element("section", { id }));
  fill(root, element("div", { id: "details" }, summary, controls, alert, outcome, questions, members, usage));

  let current;
  const control = ({ label, act }) =>
    button(
      label,
      once(alert, () => act(api, current, outcome)),
      { class: label === "Apply…" && "primary" },
    );

  return (group) => {
    current = group;
    const offered = CONTROLS.filter((it) => it.when(group));
    redraw(summary, [group.headline, group.standing, group.capped_by], () => summaryOf(group));
    redraw(controls, offered, () => offered.map(control));
    redraw(questions, group.questions, () => group.questions.length > 0 && questionsOf(group));
    redraw(members, group.members, () => membersOf(group));
    redraw(usage, group.words, () => [element("h3", {}, "Shared budget"), usageView(group.words)]);
  };
}

const nameOf = ({ name }, { kind }) => (kind === "batch" ? name : `Attempt ${name}`);

function summaryOf(group) {
  const { kind, status, standing, headline, text, capped_by: cappedBy } = group;
  const hasWinner = group.members.some((member) => member.has_won);
  const heading = hasWinner ? headline : `${capital(kind)}: ${standing}`;
  const outer = element("a", { href: linkTo({ group: cappedBy }) }, cappedBy);
  const advice =
    cappedBy === group.name
      ? "The shared budget has stopped a goal. Raise it with Set budget, then resume."
      : ["The budget of ", outer, " has stopped an attempt. Raise it there."];
  return [
    element("h2", { id: "details-title", class: status }, heading),
    kind === "batch" ? paragraph(headline, "quiet") : paragraph(text, "goal-text text"),
    cappedBy && isOpen(group) && !group.running && paragraph(advice, "warning"),
  ];
}

/** A question is answered in its thread, which shows all that it is about. */
function questionsOf(group) {
  const card = (question) =>
    element(
      "a",
      { class: "asking", href: linkTo({ thread: question.thread }) },
      element("span", {}, element("b", {}, nameOf(question, group)), " ", visible(question.text)),
      element("span", {}, "Answer →"),
    );
  return [element("h3", {}, "Waiting for you"), group.questions.map(card)];
}

function membersOf(group) {
  const figures = FIGURES.filter((name) => name in group.members[0].cells);
  const headings = [group.kind === "batch" ? "Goal" : "Attempt", "Status", ...figures];
  const heading = (name) => element("th", { scope: "col" }, name);
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, headings.map(heading))),
    group.members.map((member) => memberRows(member, group, figures)),
  );
}

function memberRows(member, group, figures) {
  const { place, cells, after } = member;
  const name = place ? element("a", { href: linkTo(place) }, nameOf(member, group)) : nameOf(member, group);
  const figure = (title) => element("td", { "data-title": cells[title] && title }, cells[title]);
  const notes = [
    group.kind === "batch" && paragraph(withCode(member.text)),
    after.length > 0 && paragraph(`Comes after ${after.join(", ")}.`),
    cells.Note && member.status !== "waiting_user" && paragraph(withCode(cells.Note), "remarked"),
  ];
  return element(
    "tbody",
    { class: member.has_won && "won" },
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      element("td", { class: "standing" }, dot(member), capital(member.standing)),
      figures.map(figure),
    ),
    notes.some(Boolean) && element("tr", { class: "notes" }, element("td", { colspan: figures.length + 2 }, notes)),
  );
}

function askToClear(api, { kind }) {
  ask(api.signal, {
    title: kind === "batch" ? "Clear this batch?" : "Clear all attempts?",
    body: paragraph("Every goal that is still open ends unachieved, and cannot be resumed. Proven work stays."),
    action: "Clear all",
    isDangerous: true,
    submit: () => order(api, "clear"),
  });
}
