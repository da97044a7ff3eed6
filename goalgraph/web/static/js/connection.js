// What to do when the server is gone.

import { byId, redraw } from "./lib/dom.js";
import { packDrafts } from "./lib/drafts.js";
import { withCode } from "./lib/words.js";

export function showConnection() {
  const address = byId("new-address");
  address.pattern = String.raw`\s*http://(127\.0\.0\.1|localhost):\d+/\?token=.+`;
  address.title = "The whole address, with its token";
  byId("reconnect").onsubmit = (event) => {
    event.preventDefault();
    packDrafts();
    location.assign(address.value.split("#")[0] + location.hash);
  };

  const show = (text) => {
    byId("offline").hidden = !text;
    document.body.classList.toggle("offline", Boolean(text));
    redraw(byId("offline-text"), text, () => text && withCode(`${text} Your draft is kept.`));
  };
  return {
    found: () => show(""),
    lost: (error) => show(error.message),
  };
}
