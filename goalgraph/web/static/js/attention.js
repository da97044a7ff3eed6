// Making a waiting thread hard to miss: the tab's title, and a notification for those who ask for one.

import { Refusal } from "./lib/api.js";
import { byId } from "./lib/dom.js";
import { attempt } from "./lib/forms.js";
import { currentRoute, go } from "./lib/route.js";

const wantsNotifications = () =>
  localStorage.getItem("notify") === "on" && window.Notification?.permission === "granted";

/** Returns the function that takes the waiting threads. */
export function watchAttention() {
  offerNotifications(byId("notify"));
  let known = null;
  return (waiting) => {
    document.title = waiting.length ? `(${waiting.length}) goalgraph` : "goalgraph";
    byId("menu").dataset.waiting = waiting.length || "";
    if (known && wantsNotifications()) waiting.filter((thread) => !known.has(tagOf(thread))).forEach(notify);
    known = new Set(waiting.map(tagOf));
  };
}

/** The browser shows one notification for a tag, however many tabs send it. */
const tagOf = (thread) => `${thread.id} ${thread.question.id}`;

function notify(thread) {
  if (!document.hidden && document.hasFocus() && currentRoute().thread === thread.id) return;
  const notification = new Notification(thread.title, { body: thread.question.text, tag: tagOf(thread) });
  notification.onclick = () => {
    window.focus();
    go({ thread: thread.id });
  };
}

function offerNotifications(box) {
  const showChoice = () => (box.checked = wantsNotifications());
  showChoice();
  addEventListener("storage", showChoice);
  box.onchange = () =>
    attempt(byId("notify-error"), async () => {
      localStorage.setItem("notify", box.checked ? "on" : "off");
      if (!box.checked || (await window.Notification?.requestPermission()) === "granted") return;
      box.checked = false;
      throw new Refusal("The browser blocks notifications. Allow them in its settings for this page.");
    });
}
