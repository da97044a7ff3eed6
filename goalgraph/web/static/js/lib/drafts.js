// What was typed and not sent. It outlasts a reload, the tab and the server.

const PREFIX = "draft ";

export const draftOf = (name) => localStorage.getItem(PREFIX + name) ?? "";

export function keepDraft(name, text) {
  try {
    if (text) localStorage.setItem(PREFIX + name, text);
    else localStorage.removeItem(PREFIX + name);
  } catch {
    // Storage is full. The text is still in its field.
  }
}

/** A browser keeps storage by port, but a tab's name goes with it to a server on another port. */
export function packDrafts() {
  const drafts = Object.entries(localStorage).filter(([name]) => name.startsWith(PREFIX));
  window.name = PREFIX + JSON.stringify(drafts);
}

export function unpackDrafts() {
  if (!window.name.startsWith(PREFIX)) return;
  const drafts = JSON.parse(window.name.slice(PREFIX.length));
  window.name = "";
  for (const [name, text] of drafts) keepDraft(name.slice(PREFIX.length), text);
}
