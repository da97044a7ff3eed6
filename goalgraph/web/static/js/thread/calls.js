// The worker's tool calls, each folded to a line, with its result inside.

import { element, fold, output } from "../lib/dom.js";
import { time, visible } from "../lib/words.js";

const GIST_CHARS = 300;

/** A result may come before its call does, when the call is on an earlier page. */
export function callRenderer(feed) {
  const nodes = new Map();
  const results = new Map();

  function call({ id, tool, arguments: given }) {
    const gist = given.command ?? given.pattern ?? given.path ?? given.query ?? given.url ?? "";
    const summary = [element("b", {}, tool), " ", element("span", {}, visible(String(gist).slice(0, GIST_CHARS)))];
    const content = () => [output(listed(given)), results.has(id) && resultText(results.get(id))];
    const node = element(
      "div",
      { class: "entry call pending" },
      element("div", {}, fold({ class: "step" }, summary, content)),
    );
    nodes.set(id, node);
    if (results.has(id)) complete(node, results.get(id));
    return node;
  }

  function result(entry) {
    results.set(entry.id, entry);
    if (nodes.has(entry.id)) complete(nodes.get(entry.id), entry);
    return [];
  }

  function complete(node, entry) {
    node.classList.replace("pending", entry.failed ? "failed" : "done");
    const details = node.querySelector("details");
    if (entry.failed) details.firstChild.append(" ", element("em", {}, "failed"));
    if (details.children.length > 1) details.append(resultText(entry));
    details.after(...(entry.pictures ?? []).map((_, number) => picture(entry, number)));
    node.append(time(entry.at) ?? "");
  }

  function picture(entry, number) {
    const src = feed.api.address("picture", { entry: entry.id, number });
    const image = element("img", { src, alt: "A picture that the worker looked at", loading: "lazy" });
    return element("a", { class: "picture", href: src, target: "_blank" }, image);
  }

  return { call, result };
}

const resultText = (entry) => output(entry.text || "No output.", "result");

function listed(given) {
  const line = ([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    return `${name}:${text.includes("\n") ? "\n" : " "}${text}`;
  };
  return Object.entries(given).map(line).join("\n") || "No arguments.";
}
