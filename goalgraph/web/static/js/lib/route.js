// The address is the one record of what is open: #THREAD, or #THREAD/VIEW?goal=ID&turn=N.

export function currentRoute() {
  const [, thread, view = "", query] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/);
  const options = new URLSearchParams(query);
  return { thread: decoded(thread), view, goal: options.get("goal"), turn: options.get("turn") };
}

export function linkTo({ thread = "", view, goal, turn }) {
  const query = new URLSearchParams(Object.entries({ goal, turn }).filter(([, value]) => value)).toString();
  return `#${encodeURIComponent(thread)}${view ? `/${view}` : ""}${view && query ? `?${query}` : ""}`;
}

export function go(route) {
  location.hash = linkTo(route);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
