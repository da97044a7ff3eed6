// The scrolling transcript: stored entries, the reply that is being written, and messages that wait for the worker.

import { button, element, fill, markdown, redraw, setText } from "../lib/dom.js";
import { once } from "../lib/forms.js";
import { entryRenderer, waitingMessage } from "./entries.js";

const NEAR_THE_BOTTOM = 40;

export function transcript(feed, alert) {
  const render = entryRenderer(feed);
  const stored = element("div", { id: "conversation", role: "log", "aria-label": "Conversation" });
  const writing = element("div", { id: "writing" });
  const doing = element("p", { id: "doing" });
  const waiting = element("div", { id: "waiting" });
  const earlier = button("Show earlier", once(alert, showEarlier), { id: "earlier", class: "small", hidden: true });
  const column = element("div", { class: "column" }, earlier, stored, writing, doing, waiting);
  const node = element("div", { id: "scroller", tabindex: 0 }, column);
  const toBottom = followBottom(node, column, feed.api.signal);
  let oldest = null;

  function prepend({ entries, more }) {
    stored.prepend(...entries.flatMap(render));
    oldest = entries[0]?.seq;
    if (!more && document.activeElement === earlier) node.focus({ preventScroll: true });
    earlier.hidden = !more;
  }

  async function showEarlier() {
    const page = await feed.api.get("messages", { before: oldest });
    const fromTheEnd = node.scrollHeight - node.scrollTop;
    prepend(page);
    node.scrollTop = node.scrollHeight - fromTheEnd;
  }

  feed.on("page", (page) => {
    prepend(page);
    toBottom();
  });
  feed.on("entries", (entries) => stored.append(...entries.flatMap(render)));
  feed.on("state", (state) => {
    redraw(waiting, state.waiting, () => state.waiting.map(waitingMessage));
    node.classList.toggle("running", state.running);
  });
  feed.on("live", (live) => {
    redraw(writing, live.text, () => live.text && markdown(live.markdown, "entry assistant"));
    setText(doing, live.doing || "working");
  });

  function clear() {
    for (const part of [stored, writing, waiting]) fill(part);
    node.classList.remove("running");
    earlier.hidden = true;
  }

  return { node, toBottom, clear };
}

/** Keeps the end in view as things grow, unless the user has scrolled up. Returns the function that goes there. */
function followBottom(scroller, content, signal) {
  let isFollowing = true;
  let lastTop = 0;
  let wasShown = true;

  function toBottom() {
    isFollowing = true;
    scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
  }

  function noteScrolling() {
    if (!scroller.clientHeight || !wasShown) return;
    const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_BOTTOM;
    isFollowing = isNear || (isFollowing && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  }

  const sizes = new ResizeObserver(() => {
    noteScrolling();
    if (isFollowing) toBottom();
    else if (!wasShown) scroller.scrollTop = lastTop;
    wasShown = scroller.clientHeight > 0;
  });
  sizes.observe(scroller);
  sizes.observe(content);
  signal.addEventListener("abort", () => sizes.disconnect());
  scroller.onscroll = noteScrolling;
  // What is unfolded is to be read from its top.
  content.onclick = (event) => {
    if (event.target.closest("summary")?.parentElement.open === false) isFollowing = false;
  };
  return toBottom;
}
