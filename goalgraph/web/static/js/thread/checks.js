// A check's start, and how it ended.

import { element, failureOutput } from "../lib/dom.js";
import { time } from "../lib/words.js";

export const checkRun = ({ text, at }) => row("started", at, line(text.replace(/^checking: /, "")));

/** Its first line is the command and its ending, and the rest is a failure's output. */
export function checkResult({ text, failed, at }) {
  const [first, ...output] = text.split("\n");
  const cut = first.lastIndexOf(": ");
  const ending = failed ? `failed, ${first.slice(cut + 2)}` : "passed";
  const content = [line(first.slice(0, cut), ending), output.length > 0 && failureOutput(output.join("\n"))];
  return row(failed ? "ending failed" : "ending", at, content);
}

const row = (kind, at, content) =>
  element("div", { class: `entry check_run ${kind}` }, element("div", {}, content), time(at));

function line(command, ending) {
  const parts = [element("b", {}, "check"), " ", element("span", {}, command), " ", element("em", {}, ending)];
  return element("p", { class: "step" }, parts);
}
