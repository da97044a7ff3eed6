// What a goal or a group has spent, and changing its limits.

import { element, facts, paragraph } from "../lib/dom.js";
import { ask, LIMIT_NAMES, limitFields } from "../lib/forms.js";
import { capital } from "../lib/words.js";

const SPENT = { max_turns: "Turns", max_tokens: "Tokens", max_cost: "Cost", max_time: "Active time" };

export function usageView({ spent, budget, roles }) {
  const figure = ([name, title]) =>
    element(
      "div",
      {},
      element("small", {}, title),
      element("b", {}, spent[name]),
      element("small", {}, budget[name] ? `of ${budget[name]}` : "no limit"),
    );
  return [
    element("div", { class: "figures" }, Object.entries(SPENT).map(figure)),
    facts(Object.entries(roles).map(([role, spend]) => [capital(role), spend])),
  ];
}

/** Only the limits that were changed are sent. */
export function askForBudget(api, { words }) {
  const before = words.budget;
  const [title, path] = api.query.group ? ["Shared budget", "group/budget"] : ["Budget", "budget"];
  ask(api.signal, {
    title,
    body: [limitFields(before), paragraph(`Used so far: ${words.usage}. A blank field is no limit.`, "quiet")],
    action: "Save",
    submit(fields) {
      const changed = LIMIT_NAMES.filter((name) => fields[name].value !== before[name]);
      const limits = Object.fromEntries(changed.map((name) => [name, fields[name].value]));
      return changed.length ? api.post(path, { limits }) : true;
    },
  });
}
