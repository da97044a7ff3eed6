// The hunks of one file's diff, coloured and with line numbers.

import { button, element } from "./dom.js";
import { count, visible } from "./words.js";

const LINES_AT_ONCE = 1500;

export function hunksView(text) {
  const rows = numbered(text.replace(/\n$/, "").split("\n"));
  const node = element("div", { class: "hunks" });
  const showFrom = (start) => {
    const end = start + LINES_AT_ONCE;
    node.append(...rows.slice(start, end).map(rowNode));
    if (end >= rows.length) return;
    const more = button(`Show more (${count(rows.length - end, "line")} left)`, () => {
      more.remove();
      showFrom(end);
      node.querySelector("button")?.focus({ preventScroll: true });
    });
    node.append(more);
  };
  showFrom(0);
  return node;
}

function numbered(lines) {
  let [before, after] = [1, 1];
  return lines.map((text) => {
    const hunk = text.match(/^@@ -(\d+)\S* \+(\d+)/);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (text[0] === "+") return { kind: "added", after: after++, text };
    if (text[0] === "-") return { kind: "removed", before: before++, text };
    if (text[0] === " ") return { kind: "same", before: before++, after: after++, text };
    return { kind: "heading", text };
  });
}

/** The numbers are drawn by the style sheet, so that they are not copied with the code. */
function rowNode({ kind, before, after, text }) {
  const line = element("code", {}, visible(text.replace(/\r$/, "")));
  return element("div", { class: kind, "data-before": before, "data-after": after }, line);
}
