// The conversation view: the transcript, and under it the chip, the question and the input.

import { button, element, setText } from "../lib/dom.js";
import { alertLine, attempt, once } from "../lib/forms.js";
import { go } from "../lib/route.js";
import { composer } from "./composer.js";
import { questionPanel } from "./question.js";
import { transcript } from "./transcript.js";

export function talk(feed) {
  const alert = alertLine("error");
  const log = transcript(feed, alert);

  async function send(text, questionId) {
    await feed.api.post("messages", { text, question_id: questionId });
    log.toBottom();
  }

  const panel = questionPanel((label, id) => attempt(alert, () => send(label, id)));
  const box = composer(feed.api.query.thread, alert, (text) => send(text, panel.seenId()));
  const strip = statusStrip(feed, alert);
  feed.on("state", ({ question, running }) => {
    panel.show(question);
    box.input.placeholder = question ? "Or type your own answer…" : running ? "Correct or guide the worker…" : box.prompt;
  });

  const footer = element("footer", { class: "column" }, alert, strip, element("div", { id: "dock" }, panel.node, box.node));
  return {
    node: element("div", { id: "talk" }, log.node, footer),
    /** The input stays, so that nothing typed is lost. */
    vanish(why) {
      log.clear();
      panel.show(null);
      strip.hidden = true;
      attempt(alert, () => Promise.reject(new Error(why)));
    },
  };
}

function statusStrip(feed, alert) {
  const chip = button("", () => go({ thread: feed.api.query.thread, view: "details" }), { id: "chip", hidden: true });
  const standing = element("span", { role: "status" });
  const usage = element("span");
  let action = null;
  const quick = button("", null, { id: "quick", class: "small", hidden: true });
  const act = once(alert, () => action?.run(feed.api));
  // Pause turns into Resume in the same place, and a double click must not do both.
  quick.onclick = (event) => event.detail > 1 || act();

  feed.on("state", (state) => {
    const words = state.goal?.words.open ? state.goal.words : null;
    chip.hidden = !words;
    setText(chip, words?.chip ?? "");
    setText(standing, words?.standing ?? (state.running ? "working" : ""));
    setText(usage, words ? ` · ${words.usage}` : "");
    action = quickAction(state);
    quick.hidden = !action;
    setText(quick, action?.label ?? "");
  });
  return element("div", { id: "strip" }, chip, element("p", { id: "standing", class: "quiet" }, standing, usage), quick);
}

function quickAction({ goal, question, running }) {
  const command = (label, verb) => ({ label, run: (api) => api.about({ goal: goal.id }).post("command", { verb }) });
  if (goal?.running) return command("Pause", "pause");
  if (running) return { label: "Stop", run: (api) => api.post("stop") };
  if (!goal?.words.open || question) return null;
  if (!goal.words.obstacles.resume) return command("Resume", "resume");
  return { label: "Raise the budget", run: (api) => go({ thread: api.query.thread, view: "details" }) };
}
