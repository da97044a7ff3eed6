// What a goal changed, file by file, as a whole or in one turn.

import { button, download, element, fill, fold, paragraph, redraw } from "../lib/dom.js";
import { alertLine, attempt, field, once } from "../lib/forms.js";
import { hunksView } from "../lib/patch.js";
import { go } from "../lib/route.js";
import { count, visible } from "../lib/words.js";
import { askToApply } from "./apply.js";
import { askToRollBack } from "./rollback.js";

/** Files begin unfolded while their lines fit in this, so that a large diff opens as fast as a small one. */
const UNFOLDED_LINES = 600;
const LONG_FILE_LINES = 300;

let isChoosing = false;

export function showChanges(root, { api, route, watch }) {
  const alert = alertLine();
  const [turns, outcome] = [element("div"), element("div", { role: "status" })];
  const total = paragraph("Comparing…", "total");
  const list = element("div", { id: "diff" });
  let goal;

  async function load() {
    const changes = await api.get("changes", { turn: route.turn }).finally(() => fill(total));
    redraw(list, changes, ({ notes, files }) => [notes.map((note) => paragraph(note, "quiet")), fileViews(files)]);
    fill(
      total,
      changes.files.length ? [count(changes.files.length, "file"), " ", counts(sum(changes.files))] : "No changes.",
    );
  }

  function foldAll() {
    const files = [...list.querySelectorAll("details")];
    const open = !files.some((file) => file.open);
    for (const file of files) file.open = open;
  }

  const reload = () => attempt(alert, load);
  const save = async () => download(`${route.thread}.patch`, await api.get("diff", { turn: route.turn }));
  const apply = button("Apply…", () => askToApply(api, outcome), { class: "primary" });
  const buttons = [
    button("Toggle all", foldAll, { class: "plain", title: "Fold or unfold every file" }),
    button("Refresh", reload, { class: "plain" }),
    button("Download", once(alert, save), { class: "plain" }),
    button("Roll back…", () => askToRollBack(api, goal, outcome, reload)),
    apply,
  ];
  fill(
    root,
    element("div", { class: "toolbar" }, turns, total, element("div", { class: "buttons" }, buttons)),
    alert,
    outcome,
    list,
  );

  watch((latest, isLatest) => {
    apply.hidden = !(isLatest && latest.worktree);
    const hasMoved = latest.turns_used !== goal?.turns_used || latest.status !== goal.status;
    goal = latest;
    redraw(turns, lastTurn(goal), (last) => turnChoice(last, route));
    if (hasMoved) reload();
  });
  // Choosing a turn makes this view anew, and the arrow keys must go on choosing.
  if (isChoosing) turns.querySelector("select").focus();
  isChoosing = false;
}

/** An open goal may be in the middle of one more. */
const lastTurn = (goal) => goal.turns_used + (goal.status === "achieved" ? 0 : 1);

function turnChoice(last, route) {
  const choices = [
    ["", "All turns"],
    ...Array.from({ length: last }, (_, place) => [`${place + 1}`, `Turn ${place + 1}`]),
  ];
  const onchange = ({ target }) => {
    isChoosing = true;
    go({ ...route, turn: target.value });
  };
  return field("Show", "turn", { choices, value: route.turn, onchange });
}

function sum(files) {
  const all = (name) => files.reduce((total, file) => total + file[name], 0);
  return { added: all("added"), removed: all("removed") };
}

function counts({ added, removed }) {
  const figure = (kind, sign, number) => element("span", { class: kind }, `${sign}${number.toLocaleString("en")}`);
  return element("span", { class: "counts" }, figure("plus", "+", added), " ", figure("minus", "−", removed));
}

function fileViews(files) {
  let room = UNFOLDED_LINES;
  return files.map((file) => {
    const lines = file.hunks.split("\n").length;
    const open = lines <= Math.min(room, LONG_FILE_LINES) && file.hunks.length < 100 * LONG_FILE_LINES;
    if (open) room -= lines;
    return fileView(file, open);
  });
}

function fileView(file, open) {
  const badge = (kind, why) => [element("span", { class: `badge ${kind}`, title: why }, kind), " "];
  const summary = [
    element("span", { class: "path" }, visible(file.path)),
    " ",
    file.change !== "changed" && badge(file.change),
    file.marks.map(({ kind, why }) => badge(kind, why)),
    counts(file),
  ];
  const notes = [...file.marks.map((mark) => mark.why), ...file.notes];
  const content = () => [
    notes.map((note) => paragraph(note, "remark")),
    file.hunks ? hunksView(file.hunks) : !notes.length && paragraph("An empty file.", "remark"),
  ];
  return fold({ class: "file", open }, summary, content);
}
