// The page while no thread is open.

import { button, code, element, fill, paragraph } from "./lib/dom.js";
import { alertLine } from "./lib/forms.js";
import { go } from "./lib/route.js";
import { composer } from "./thread/composer.js";

export function showHome(root, api, openStartForm, openBatchForm) {
  const alert = alertLine("error");
  const box = composer("", alert, async (text) => {
    const { id } = await api.post("messages", { text });
    if (!api.signal.aborted) go({ thread: id });
  });
  const welcome = element(
    "div",
    { id: "welcome" },
    element("h2", {}, "What should be true when you come back?"),
    paragraph("An agent works on your goal until your checks pass and a separate judge has proof.", "quiet"),
    element(
      "div",
      { class: "buttons" },
      button("Set a goal", openStartForm, { class: "primary" }),
      button("Run a batch file", openBatchForm),
    ),
    paragraph(["Or just talk to the agent below. ", code("/goal"), " and some words also sets one."], "quiet"),
  );
  const footer = element("footer", { class: "column" }, alert, element("div", { id: "dock" }, box.node));
  fill(root, element("div", { id: "talk" }, welcome, footer));
  return {};
}
