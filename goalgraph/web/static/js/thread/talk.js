// The conversation view: the transcript, and under it the chip, the question and the input.

import { element } from "../lib/dom.js";
import { alertLine, attempt, showAlert } from "../lib/forms.js";
import { composer } from "./composer.js";
import { questionPanel } from "./question.js";
import { statusStrip } from "./strip.js";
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
    box.input.placeholder = question
      ? "Or type your own answer…"
      : running
        ? "Correct or guide the worker…"
        : box.prompt;
  });

  const footer = element(
    "footer",
    { class: "column" },
    alert,
    strip,
    element("div", { id: "dock" }, panel.node, box.node),
  );
  return {
    node: element("div", { id: "talk" }, log.node, footer),
    /** The input stays, so that nothing typed is lost. */
    vanish(why) {
      log.clear();
      panel.show(null);
      strip.hidden = true;
      showAlert(alert, why);
    },
  };
}
