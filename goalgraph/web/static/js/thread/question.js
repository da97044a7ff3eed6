// The panel with the question that a thread waits on. An answer always names the question that was shown.

import { button, code, element, fill, output, paragraph } from "../lib/dom.js";
import { hunksView } from "../lib/patch.js";
import { count, visible, withCode } from "../lib/words.js";

/** A question that appears while the user is clicking or typing takes no answer until it can have been seen. */
const NOTICING_MS = 600;
const LONG = { lines: 4, characters: 200 };
/** The other kinds quote calls, in which every character counts. */
const IN_WORDS = ["judge", "worker", "review"];

/** `answer(label, id)` says whether the answer was taken. */
export function questionPanel(answer) {
  const node = element("section", {
    id: "question",
    "aria-label": "Question",
    "aria-live": "polite",
    tabindex: -1,
    hidden: true,
  });
  let shownId = null;
  let seenId = "";
  let noticing;

  function show(question) {
    const id = question?.id ?? "";
    if (id === shownId) return;
    const isFirst = shownId === null;
    const hadFocus = node.contains(document.activeElement);
    shownId = id;
    const options = element("fieldset", { id: "options", "aria-label": "Answers", disabled: true });
    const offer = (option, place) => optionButton(option, place, question.rule, (event) => choose(event, option.label));
    fill(options, question?.options.map(offer));
    fill(node, question && [questionBody(question), options]);
    node.hidden = !question;
    if (hadFocus) (question ? node : document.getElementById("input")).focus();

    async function choose(event, label) {
      if (event.detail > 1) return;
      node.focus();
      options.disabled = true;
      options.disabled = await answer(label, id);
    }

    function notice() {
      seenId = id;
      options.disabled = false;
    }

    clearTimeout(noticing);
    if (isFirst || !question) notice();
    else noticing = setTimeout(notice, NOTICING_MS);
  }

  return { node, show, seenId: () => seenId };
}

function questionBody({ kind, heading, preview }) {
  return element(
    "div",
    { class: "asked", tabindex: 0 },
    element("p", { id: "question-text" }, IN_WORDS.includes(kind) ? withCode(heading) : visible(heading)),
    preview && [previewOf(preview), paragraph(preview.note, "quiet")],
  );
}

function previewOf({ kind, text }) {
  const lines = text.split("\n").length;
  // Its end may be out of sight, and not every system shows a scroll bar.
  const isLong = lines > LONG.lines || text.length > LONG.characters;
  const size = isLong && paragraph(`${count(lines, "line")}, ${count(text.length, "character")}:`, "quiet");
  if (kind !== "diff") return [size, output(visible(text), kind)];
  const hunks = text.replace(/^--- .*\n\+\+\+ .*\n/, "");
  return hunks && element("div", { class: "file" }, hunksView(hunks));
}

function optionButton({ label, description }, place, rule, onclick) {
  const hasRule = rule && description.endsWith(rule);
  const effect = hasRule ? [withCode(description.slice(0, -rule.length)), code(rule)] : withCode(description);
  const words = [element("b", {}, label), " ", description && description !== label && element("small", {}, effect)];
  return button([element("kbd", {}, `${place + 1}`), " ", element("span", {}, words)], onclick);
}
