// A thread's heading and tabs, around the view that the address names.

import { button, element, fill, paragraph, redraw, setText } from "../lib/dom.js";
import { keepDraft } from "../lib/drafts.js";
import { alertLine, ask, attempt } from "../lib/forms.js";
import { go, linkTo } from "../lib/route.js";
import { showChanges } from "../review/changes.js";
import { showDetails } from "../review/details.js";
import { showReport } from "../review/report.js";
import { Feed } from "./feed.js";
import { talk } from "./talk.js";

/** The views of a goal. Each gets its root, and `{ api, route, watch }` for that goal alone. */
const VIEWS = {
  details: { title: "Details", show: showDetails },
  changes: { title: "Changes", show: showChanges },
  report: { title: "Report", show: showReport },
};

export function showThread(root, api) {
  const feed = new Feed(api);
  const conversation = talk(feed);
  const title = element("h2", { id: "title" });
  const place = element("p", { id: "place", class: "quiet" });
  const tabs = element("nav", { id: "tabs", "aria-label": "Views" });
  const remove = button("Delete", () => askToDelete(feed), {
    class: "plain",
    "aria-label": "Delete thread",
    hidden: true,
  });
  const review = element("div", { id: "review", tabindex: 0, hidden: true });
  fill(root, element("header", {}, element("div", {}, title, place), remove, tabs), conversation.node, review);

  let route = { thread: api.query.thread };
  let shown = { wanted: "", life: new AbortController() };
  let isGone = false;

  function arrange() {
    const { goal, question } = feed.state ?? {};
    const view = !isGone && goal && Object.hasOwn(VIEWS, route.view) ? route.view : "";
    const hadFocus = [review, conversation.node].some((part) => part.contains(document.activeElement));
    const links = () => !isGone && tabLinks(route, view, goal, question);
    redraw(tabs, [route, view, Boolean(goal), Boolean(question), isGone], links);
    const isLoading = !feed.state && !isGone;
    conversation.node.hidden = Boolean(isLoading ? route.view : view);
    review.hidden = !view;

    // A view is made anew when the thread gets another goal, so that nothing of it can act on the new one.
    const wanted = view && `${linkTo(route)} ${goal.id}`;
    if (wanted === shown.wanted) return;
    shown.life.abort();
    shown = { wanted, life: new AbortController() };
    fill(review);
    if (hadFocus) (view ? review : root).focus();
    if (!view) return;
    const signal = AbortSignal.any([api.signal, shown.life.signal]);
    showView(review, VIEWS[view], feed, route, feed.api.about({ goal: route.goal ?? goal.id }, signal));
  }

  function vanish(why) {
    isGone = remove.hidden = true;
    setText(title, route.thread);
    place.hidden = true;
    conversation.vanish(why);
    arrange();
  }

  feed.on("state", ({ goal, workspace, groups }) => {
    setText(title, goal?.text.slice(0, 300) ?? "Conversation");
    const where = [route.thread, goal?.branch, workspace].filter(Boolean).join(" · ");
    redraw(place, [groups, where], () => [groups.map(groupLink), where]);
    place.title = place.textContent;
    remove.hidden = false;
    arrange();
  });
  feed.on("gone", vanish);
  feed.start().catch((error) => api.signal.aborted || vanish(error.message));
  return {
    navigate(next) {
      route = next;
      arrange();
    },
  };
}

const groupLink = (group) => [element("a", { href: linkTo({ group }) }, `← ${group}`), " · "];

function tabLinks(route, view, goal, question) {
  const link = (name, ...label) =>
    element(
      "a",
      { href: linkTo({ ...route, view: name, turn: null }), "aria-current": name === view && "page" },
      label,
    );
  const mark = question && element("span", { class: "dot waiting_user", role: "img", "aria-label": "waiting for you" });
  return [link("", "Conversation", mark), goal && Object.entries(VIEWS).map(([name, { title }]) => link(name, title))];
}

/** `watch` gives the goal now and whenever it changes. An earlier goal of the thread never does. */
function showView(review, view, feed, route, api) {
  const [alert, root] = [alertLine(), element("div")];
  const isLatest = api.query.goal === feed.state.goal.id;
  const latest = element("a", { href: linkTo({ thread: route.thread, view: route.view }) }, "See the latest");
  const note = !isLatest && paragraph(["This is an earlier goal of the thread. ", latest], "warning");
  fill(review, element("div", { class: `sheet ${route.view}` }, note, alert, root));
  attempt(alert, async () => {
    const earlier = isLatest ? null : await api.get("goal");
    const watch = (listener) =>
      earlier ? listener(earlier, false) : feed.on("state", ({ goal }) => listener(goal, true), api.signal);
    await view.show(root, { api, route, watch });
  });
}

function askToDelete({ api, state }) {
  ask(api.signal, {
    title: "Delete this thread?",
    body: [
      paragraph("Its conversation, reports and snapshots go, so it can no longer be rolled back. Your files stay."),
      state.goal?.worktree && paragraph("Its worktree goes too. Its branch is kept, unless it has been applied."),
    ],
    action: "Delete",
    isDangerous: true,
    async submit() {
      await api.post("delete");
      keepDraft(api.query.thread, "");
      if (!api.signal.aborted) go({});
    },
  });
}
