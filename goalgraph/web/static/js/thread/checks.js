// The runs of checks. The goal's record holds how the latest run of each ended.

import { element, output, redraw } from "../lib/dom.js";
import { time } from "../lib/words.js";

/** Returns the function that gives the node for the start of a check. */
export function checkRenderer(feed) {
  const latest = new Map();

  function showFailures() {
    const goal = feed.state?.goal;
    if (!goal?.words.open || goal.phase === "verifying") return;
    for (const [command, run] of latest) {
      const item = goal.checklist.find(({ check }) => check && isShortFor(command, check));
      const failure = item?.after && item.after.code !== 0 && run.at >= goal.created_at ? item : null;
      run.node.classList.toggle("failed", Boolean(failure));
      redraw(run.outcome, failure && [failure.reason, failure.output], () => failure && outcomeOf(failure));
    }
  }

  feed.on("state", showFailures);
  return (entry) => {
    const command = entry.text.replace(/^checking: /, "");
    const outcome = element("div");
    const line = element("p", { class: "step" }, element("b", {}, "check"), " ", command);
    const node = element("div", { class: "entry check_run" }, element("div", {}, line, outcome), time(entry.at));
    if (entry.seq > (latest.get(command)?.seq ?? 0)) latest.set(command, { ...entry, node, outcome });
    queueMicrotask(showFailures);
    return node;
  };
}

/** An entry has the command on one line, and cut if it is long. */
function isShortFor(shown, command) {
  const line = command.trim().replace(/\s+/g, " ");
  return shown === line || (shown.endsWith("…") && line.startsWith(shown.slice(0, -1)));
}

const outcomeOf = (item) => output([item.reason, item.output.trim()].filter(Boolean).join("\n"), "failure");
