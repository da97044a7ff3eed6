// Rolling a goal's changes back.

import { paragraph } from "../lib/dom.js";
import { checkbox, field } from "../lib/forms.js";
import { count } from "../lib/words.js";
import { askWithPlan, pathList, showOutcome } from "./planning.js";

const LEFT_ALONE = {
  changed_since: "Left alone, since someone else has changed them too",
  unsure: "Left alone, since it is not known who changed them",
  left: "Left alone, since no snapshot holds them",
};

const changesFiles = (plan) => plan.written.length + plan.removed.length > 0;

/** What was done is told in `outcome`. */
export function askToRollBack(api, goal, outcome, onChange) {
  const turns = Array.from({ length: goal.turns_used }, (_, place) => [`${place + 1}`, `The end of turn ${place + 1}`]);
  const choices = [["0", "Before the goal"], ...turns, ["undo", "Before the last rollback"]];

  function tell(heading, done, undo) {
    showOutcome(outcome, heading, planView(done), undo);
    onChange();
  }

  const undo = async (done) => tell("The rollback is undone.", await api.post("rollback", { turn: done.undo }));
  askWithPlan(api.signal, {
    title: "Roll back",
    body: [
      field("Back to", "turn", { choices }),
      checkbox("Force", "force", { hint: "Also undo files that someone else has changed too." }),
    ],
    run: ({ turn, force }, plan) =>
      api.post("rollback", { turn: turn.value, force: force.checked, dry_run: !plan }),
    show: planView,
    isPossible: changesFiles,
    onDone: (done) => tell("Rolled back.", done, () => undo(done)),
  });
}

function planView(plan) {
  const [restored, removed] = plan.undo ? ["Restored", "Removed"] : ["Would restore", "Would remove"];
  return [
    !changesFiles(plan) && paragraph("No file changes."),
    pathList(`${restored} ${count(plan.written.length, "file")}`, plan.written),
    pathList(`${removed} ${count(plan.removed.length, "file")}`, plan.removed),
    Object.entries(LEFT_ALONE).map(([name, why]) => pathList(why, plan[name])),
    plan.lost_refs.map((note) => paragraph(note, "warning")),
  ];
}
