// Bringing a worktree's work into the user's own files.

import { code, failureOutput, paragraph } from "../lib/dom.js";
import { checkbox, field } from "../lib/forms.js";
import { count } from "../lib/words.js";
import { askWithPlan, pathList, showOutcome } from "./planning.js";

const KINDS = {
  added: ["Would add", "Added"],
  changed: ["Would change", "Changed"],
  deleted: ["Would delete", "Deleted"],
};
const STEPS = [
  ["apply", "Merge this work into my files"],
  ["undo", "Take the last apply back"],
];

/** What was done is told in `outcome`. The files may have moved since the plan, so that may be nothing. */
export function askToApply(api, outcome) {
  function tell(result) {
    const heading = !result.is_done ? "Nothing was changed." : result.is_undo ? "Taken back." : "Applied.";
    const undo = async () => tell(await api.post("apply", { undo: true, threads: result.threads }));
    showOutcome(outcome, heading, planView(result), result.is_done && !result.is_undo && undo);
  }

  askWithPlan(api.signal, {
    title: "Apply",
    body: [
      field("Step", "step", { choices: STEPS }),
      checkbox("Force", "force", { hint: "Also if it is not proven, or a check fails on the merged files." }),
    ],
    run({ step, force }, plan) {
      const undo = step.value === "undo";
      const threads = undo ? plan?.threads.toReversed() : plan?.threads;
      return api.post("apply", { undo, force: force.checked, dry_run: !plan, threads });
    },
    show: planView,
    actionFor: ({ step }) => (step.value === "undo" ? "Take back" : "Apply"),
    isPossible: (plan, { force }) =>
      plan.threads.length > 0 && !plan.conflict && (force.checked || !plan.failed.length),
    onDone: tell,
  });
}

function planView(plan) {
  if (plan.conflict) return paragraph(plan.conflict, "warning");
  if (!plan.threads.length)
    return paragraph(plan.is_undo ? "Nothing has been applied." : "It has been applied already.");
  const files = ([kind, verbs]) =>
    pathList(`${verbs[Number(plan.is_done)]} ${count(plan[kind].length, "file")}`, plan[kind]);
  return [
    paragraph(["In ", code(plan.folder), plan.threads.length > 1 && `, with the threads ${plan.threads.join(", ")}`]),
    plan.failed.map(({ command, output }) => [
      paragraph([code(command), " fails on the merged files."], "warning"),
      output && failureOutput(output),
    ]),
    Object.entries(KINDS).map(files),
    plan.checks_run > 0 &&
      !plan.failed.length &&
      paragraph(`The merged files pass ${count(plan.checks_run, "check")}.`),
    plan.notes.map((note) => paragraph(note, "quiet")),
  ];
}
