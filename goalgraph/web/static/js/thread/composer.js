// The input. Its text stays, as a draft, until the server has taken it.

import { element } from "../lib/dom.js";
import { draftOf, keepDraft } from "../lib/drafts.js";
import { onSubmit } from "../lib/forms.js";

export function composer(thread, alert, send) {
  const prompt = "Write to the agent, or /goal …";
  const input = element("textarea", { id: "input", rows: 2, "aria-label": "Message", placeholder: prompt });
  const node = element("form", { id: "composer" }, input, element("button", { class: "primary" }, "Send"));
  input.value = draftOf(thread);
  input.oninput = () => keepDraft(thread, input.value);
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) node.requestSubmit();
  };
  onSubmit(node, alert, async () => {
    const text = input.value;
    if (!text.trim()) return;
    if ((await send(text)) === false) return;
    if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
    keepDraft(thread, input.value);
  });
  return { node, input, prompt };
}
