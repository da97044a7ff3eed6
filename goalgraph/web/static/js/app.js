// Shows what the address names. A view lives until its signal is aborted, and its requests and dialogs with it.

import { watchAttention } from "./attention.js";
import { showConnection } from "./connection.js";
import { showGroup } from "./group/frame.js";
import { batchForm } from "./group/start.js";
import { showHome } from "./home.js";
import { Api } from "./lib/api.js";
import { byId } from "./lib/dom.js";
import { unpackDrafts } from "./lib/drafts.js";
import { currentRoute, linkTo } from "./lib/route.js";
import { sidebar } from "./sidebar.js";
import { startForm } from "./start.js";
import { showThread } from "./thread/frame.js";

unpackDrafts();

const api = new Api();
const list = sidebar();
const noteWaiting = watchAttention();
const openBatchForm = batchForm(api);
const openStartForm = startForm(api, openBatchForm);
let open = null;
let listing = { threads: [], groups: [] };

function show({ thread, group }, signal) {
  if (group) return showGroup(byId("view"), api.about({ group }, signal));
  if (thread) return showThread(byId("view"), api.about({ thread }, signal));
  return showHome(byId("view"), api.about({}, signal), openStartForm, openBatchForm);
}

function navigate() {
  const route = currentRoute();
  const subject = linkTo({ thread: route.thread, group: route.group });
  if (open?.subject !== subject) {
    open?.life.abort();
    const life = new AbortController();
    open = { subject, life, view: show(route, life.signal) };
  }
  open.view.navigate?.(route);
  list.navigate(route);
  leadToGroup();
}

/** On the command line a group's name stands where a thread's does, so it may be typed here too. */
function leadToGroup() {
  const { thread, view } = currentRoute();
  const isGroup = listing.groups.some((it) => it.name === thread) && !listing.threads.some((it) => it.id === thread);
  if (isGroup) location.replace(linkTo({ group: thread, view }));
}

byId("new-goal").onclick = openStartForm;
byId("skip").onclick = () => (document.querySelector("#talk:not([hidden]) #input") ?? byId("view")).focus();
addEventListener("hashchange", navigate);
navigate();

const connection = showConnection();
api.follow("overview", {
  onNews(news) {
    listing = news.listing;
    leadToGroup();
    connection.found();
    list.show(listing);
    noteWaiting(listing.threads.filter((thread) => thread.question));
  },
  onLoss: connection.lost,
});
