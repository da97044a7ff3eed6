// A batch, or a goal's attempts: its heading and tabs, around its overview or its report.

import { button, element, fill, paragraph, redraw, setText } from "../lib/dom.js";
import { alertLine, ask, showAlert } from "../lib/forms.js";
import { go, linkTo } from "../lib/route.js";
import { reportView } from "../review/report.js";
import { overview } from "./overview.js";

/** Each gets its root and an `Api` for this group alone, and returns the function that takes the group's state. */
const VIEWS = {
  "": { title: "Overview", show: overview },
  report: { title: "Report", show: report },
};

export function showGroup(root, api) {
  const name = api.query.group;
  const title = element("h2", { id: "title" }, name);
  const place = element("p", { id: "place", class: "quiet" });
  const tabs = element("nav", { id: "tabs", "aria-label": "Views" });
  const remove = button("Delete", () => askToDelete(api, state), { class: "plain", hidden: true });
  const review = element("div", { id: "review", tabindex: 0 });
  fill(root, element("header", {}, element("div", {}, title, place), remove, tabs), review);

  const following = new AbortController();
  let state = null;
  let view = "";
  let shown = null;

  function arrange() {
    if (!state) return;
    setText(title, state.title);
    redraw(place, state.key, () => placeOf(state));
    remove.hidden = Boolean(state.batch);
    redraw(tabs, view, () => tabLinks(name, view));
    if (shown?.view !== view) {
      shown?.life.abort();
      const [life, sheet] = [new AbortController(), element("div", { class: "sheet group" })];
      fill(review, sheet);
      const update = VIEWS[view].show(sheet, api.about({}, AbortSignal.any([api.signal, life.signal])));
      shown = { view, life, update };
    }
    shown.update(state);
  }

  function vanish(why) {
    const alert = alertLine("error");
    following.abort();
    shown?.life.abort();
    state = null;
    remove.hidden = tabs.hidden = true;
    fill(review, element("div", { class: "sheet" }, alert));
    showAlert(alert, why);
  }

  api.follow("group/events", {
    signal: AbortSignal.any([api.signal, following.signal]),
    query: () => ({ key: state?.key }),
    onNews(news) {
      if (news.gone) return vanish(news.gone);
      if (state && news.state.key !== state.key) return vanish(`${name} was deleted and run anew. Reload to see it.`);
      state = news.state;
      api = api.about({ key: state.key });
      arrange();
    },
  });
  return {
    navigate(route) {
      view = Object.hasOwn(VIEWS, route.view) ? route.view : "";
      arrange();
    },
  };
}

function placeOf({ name, batch, file, workspace }) {
  const outer = batch && [element("a", { href: linkTo({ group: batch }) }, `← ${batch}`), " · "];
  return [outer, [name, workspace, file].filter(Boolean).join(" · ")];
}

function tabLinks(group, open) {
  return Object.entries(VIEWS).map(([view, { title }]) =>
    element("a", { href: linkTo({ group, view }), "aria-current": view === open && "page" }, title),
  );
}

function report(root, api) {
  const refresh = reportView(root, () => api.get("group/proof"), api.query.group);
  return ({ standing, words, members }) =>
    refresh([standing, words.budget, members.map((it) => [it.standing, it.cells.Turns])]);
}

function askToDelete(api, { kind }) {
  ask(api.signal, {
    title: kind === "batch" ? "Delete this batch?" : "Delete these attempts?",
    body: [
      paragraph("All of its threads go, with their conversations, reports and worktrees. Your files stay."),
      paragraph("A branch is kept, unless it has been applied."),
    ],
    action: "Delete",
    isDangerous: true,
    async submit() {
      await api.post("group/delete");
      if (!api.signal.aborted) go({});
    },
  });
}
