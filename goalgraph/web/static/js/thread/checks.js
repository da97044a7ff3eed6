// The runs of checks. The goal's record holds how the latest run of each ended.

import { element, failureOutput, redraw, setText } from "../lib/dom.js";
import { time } from "../lib/words.js";

/** Returns the function that gives the node for the start of a check. */
export function checkRenderer(feed) {
  const latest = new Map();

  function showOutcomes() {
    const goal = feed.state?.goal;
    if (!goal?.words.open || goal.phase === "verifying") return;
    for (const [command, { at, node, word, detail }] of latest) {
      const item = goal.checklist.find(({ check }) => check && isShortFor(command, check));
      if (!item?.after || at < goal.created_at) continue;
      const hasFailed = item.after.code !== 0;
      node.classList.toggle("failed", hasFailed);
      setText(word, hasFailed ? "failed" : "passed");
      redraw(detail, hasFailed && (item.output.trim() || item.reason), (text) => text && failureOutput(text));
    }
  }

  feed.on("state", showOutcomes);
  return ({ text, at, seq }) => {
    const command = text.replace(/^checking: /, "");
    const [word, detail] = [element("em"), element("div")];
    const line = element(
      "p",
      { class: "step" },
      element("b", {}, "check"),
      " ",
      element("span", {}, command),
      " ",
      word,
    );
    const node = element("div", { class: "entry check_run" }, element("div", {}, line, detail), time(at));
    if (seq > (latest.get(command)?.seq ?? 0)) latest.set(command, { at, seq, node, word, detail });
    queueMicrotask(showOutcomes);
    return node;
  };
}

/** An entry has the command on one line, and cut if it is long. */
function isShortFor(shown, command) {
  const line = command.trim().replace(/\s+/g, " ");
  return shown === line || (shown.endsWith("…") && line.startsWith(shown.slice(0, -1)));
}
