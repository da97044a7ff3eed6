// The line above the input: the goal's chip, how it stands, and what is most likely to be wanted next.

import { button, element, redraw, setText } from "../lib/dom.js";
import { once } from "../lib/forms.js";
import { go } from "../lib/route.js";
import { askForBudget } from "../review/budget.js";
import { askForModel, askForSetup, order } from "../review/controls.js";

const ACTIONS = {
  Pause: (api) => order(api, "pause"),
  Resume: (api) => order(api, "resume"),
  Stop: (api) => api.post("stop"),
  "Raise the budget": askForBudget,
  "Raise the shared budget": (_, goal) => go({ group: goal.words.capped_by }),
  "Change model": askForModel,
  "Change the setup": askForSetup,
};

function actionsFor({ goal, question, running }) {
  if (goal?.running) return ["Pause"];
  if (running) return question ? [] : ["Stop"];
  if (!goal?.words.open || question) return [];
  if (goal.words.capped_by) return ["Raise the shared budget"];
  if (goal.stop_cause === "setup") return ["Change the setup", "Resume"];
  if (goal.words.obstacles.resume) return ["Raise the budget"];
  return ["provider", "judge_failed"].includes(goal.stop_cause) ? ["Change model", "Resume"] : ["Resume"];
}

export function statusStrip(feed, alert) {
  const chip = button("", () => go({ thread: feed.api.query.thread, view: "details" }), { id: "chip", hidden: true });
  const standing = element("span", { role: "status" });
  const usage = element("span");
  const quick = element("div", { id: "quick", class: "buttons", tabindex: -1 });

  function actionButton(label) {
    const act = once(alert, () => ACTIONS[label](feed.api.about({ goal: feed.state.goal?.id }), feed.state.goal));
    return button(label, act, { class: "small" });
  }

  feed.on("state", (state) => {
    const { goal, running } = state;
    const words = goal?.words.open ? goal.words : null;
    const whyCleared = goal?.status === "cleared" ? goal.stop_reason : "";
    chip.hidden = !words;
    setText(chip, words?.chip ?? "");
    setText(standing, words?.standing ?? (running ? "working" : whyCleared));
    setText(usage, words ? ` · ${words.usage}` : "");
    redraw(quick, actionsFor(state), (labels) => labels.map(actionButton));
  });
  return element(
    "div",
    { id: "strip" },
    chip,
    element("p", { id: "standing", class: "quiet" }, standing, usage),
    quick,
  );
}
