// The conversation view: the transcript, and under it the chip, the question and the input.

import { element, paragraph } from "../lib/dom.js";
import { alertLine, attempt, confirmed, showAlert } from "../lib/forms.js";
import { composer } from "./composer.js";
import { questionPanel } from "./question.js";
import { statusStrip } from "./strip.js";
import { transcript } from "./transcript.js";

export function talk(feed) {
  const alert = alertLine("error");
  const log = transcript(feed, alert);

  /** False if the user thought better of it. */
  async function send(text, questionId) {
    const post = (more) => feed.api.post("messages", { text, question_id: questionId, ...more });
    const { ask: question } = await post({ ask_first: true });
    if (question) {
      const body = [paragraph(text.slice(0, 500), "text"), paragraph("This cannot be taken back.", "quiet")];
      if (!(await confirmed(feed.api.signal, { ...question, body }))) return false;
      await post();
    }
    log.toBottom();
    return true;
  }

  async function choose(label, id) {
    let isSent = false;
    await attempt(alert, async () => (isSent = await send(label, id)));
    return isSent;
  }

  const panel = questionPanel(choose);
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
