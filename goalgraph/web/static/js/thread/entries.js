// How each kind of entry in the transcript looks.

import { button, element, fold, markdown, output } from "../lib/dom.js";
import { go } from "../lib/route.js";
import { time, withCode } from "../lib/words.js";
import { callRenderer } from "./calls.js";
import { checkResult, checkRun } from "./checks.js";

const LABELS = { verdict: "Judge", refusal: "Refused", broken: "Failed" };

/** Returns the function that gives an entry's nodes. */
export function entryRenderer(feed) {
  const calls = callRenderer(feed);
  const openDetails = (goal) => go({ thread: feed.api.query.thread, view: "details", goal });
  const kinds = {
    user: (entry) => [row(entry, element("p", { class: "bubble" }, entry.text.trim()))],
    assistant: (entry) => [
      entry.text.trim() && row(entry, markdown(entry.markdown)),
      ...(entry.calls ?? []).map(calls.call),
    ],
    result: calls.result,
    check_run: (entry) => [checkRun(entry)],
    check_result: (entry) => [checkResult(entry)],
    judge_look: (entry) => [row(entry, step("judge", entry.text.replace(/^judge: /, "")))],
    continuation: (entry) => [
      row(
        entry,
        fold({ class: "aside" }, "The runtime to the worker", () => output(entry.text)),
      ),
    ],
    spec: (entry) => [
      row(
        entry,
        fold({ class: "boxed", open: true }, "Spec", () => markdown(entry.markdown)),
      ),
    ],
    ended: (entry) => [
      row(
        entry,
        button(entry.text, () => openDetails(entry.goal_id), { class: "card" }),
      ),
    ],
    question: (entry) => [
      row(
        entry,
        fold({ class: "aside" }, `Asked: ${entry.text.split("\n")[0]}`, () => output(entry.text)),
      ),
    ],
  };
  return (entry) => (kinds[entry.kind] ?? note)(entry).filter(Boolean);
}

export function waitingMessage(message) {
  const mark = element("small", {}, "Waiting for the worker");
  return row({ ...message, kind: "user waiting" }, element("p", { class: "bubble" }, message.text.trim(), mark));
}

function row({ kind, at }, content) {
  return element("div", { class: `entry ${kind}` }, content, time(at));
}

const step = (name, gist) => element("p", { class: "step" }, element("b", {}, name), " ", element("span", {}, gist));

/** The runtime's own words. */
function note(entry) {
  const label = LABELS[entry.kind] && element("b", {}, `${LABELS[entry.kind]} `);
  const text = entry.text.trim();
  const content = entry.markdown
    ? markdown(entry.markdown, "note")
    : element("p", { class: "note" }, label, withCode(text));
  return [text && row(entry, content)];
}
