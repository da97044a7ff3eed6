// The address is the one record of what is open: #THREAD, #THREAD/VIEW?goal=ID&turn=N, or #@GROUP/VIEW.

export function currentRoute() {
  const [, sign, name, view = "", query] = location.hash.match(/^#?(@?)([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/);
  const options = new URLSearchParams(query);
  const [thread, group] = sign ? ["", decoded(name)] : [decoded(name), ""];
  return { thread, group, view, goal: options.get("goal"), turn: options.get("turn") };
}

export function linkTo({ thread = "", group, view, goal, turn }) {
  const name = group ? `@${encodeURIComponent(group)}` : encodeURIComponent(thread);
  const query = new URLSearchParams(Object.entries({ goal, turn }).filter(([, value]) => value)).toString();
  return `#${name}${view ? `/${view}` : ""}${view && query ? `?${query}` : ""}`;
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
