// Shows what the address names. A view lives until its signal is aborted, and its requests and dialogs with it.

import { watchAttention } from "./attention.js";
import { showConnection } from "./connection.js";
import { showHome } from "./home.js";
import { Api } from "./lib/api.js";
import { byId } from "./lib/dom.js";
import { unpackDrafts } from "./lib/drafts.js";
import { currentRoute } from "./lib/route.js";
import { sidebar } from "./sidebar.js";
import { startForm } from "./start.js";
import { showThread } from "./thread/frame.js";

unpackDrafts();

const api = new Api();
const list = sidebar();
const noteWaiting = watchAttention();
const openStartForm = startForm(api);
let open = null;

function navigate() {
  const route = currentRoute();
  if (open?.thread !== route.thread) {
    open?.life.abort();
    const life = new AbortController();
    const view = route.thread
      ? showThread(byId("view"), api.about({ thread: route.thread }, life.signal))
      : showHome(byId("view"), api.about({}, life.signal), openStartForm);
    open = { thread: route.thread, life, view };
  }
  open.view.navigate?.(route);
  list.navigate(route);
}

byId("new-goal").onclick = openStartForm;
byId("skip").onclick = () => (document.querySelector("#talk:not([hidden]) #input") ?? byId("view")).focus();
addEventListener("hashchange", navigate);
navigate();

const connection = showConnection(api);
api.follow("overview", {
  onNews({ threads }) {
    connection.found();
    list.show(threads);
    noteWaiting(threads.filter((thread) => thread.question));
  },
  onLoss: connection.lost,
});
