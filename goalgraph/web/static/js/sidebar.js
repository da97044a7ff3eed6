// The list of threads. A group is one row with its threads under it, except those that wait, which come first.

import { byId, element, paragraph, redraw } from "./lib/dom.js";
import { linkTo } from "./lib/route.js";
import { dot, lastPart } from "./lib/words.js";

const SECTIONS = ["Waiting for you", "Running", "Stopped", "Finished"];
const WORTH_A_FILTER = 10;
const MOST_ROWS = 300;
/** Only the latest groups of a section show their threads, and only some, until the group or one of them is open. */
const UNFOLDED = { groups: 5, threads: 8 };

function sectionOf({ question, running, status, members }) {
  if (question) return "Waiting for you";
  if (running) return "Running";
  if (members && status === "waiting_user") return "Waiting for you";
  return [null, "achieved", "cleared"].includes(status) ? "Finished" : "Stopped";
}

/** Each group stands where its latest thread would. One that has none yet comes first. */
function gathered({ threads, groups }) {
  const byName = new Map(groups.map((group) => [group.name, { ...group, members: [] }]));
  const rows = new Set();
  for (const thread of threads) {
    const group = byName.get(thread.group);
    const isUnder = group && !thread.question;
    if (isUnder) group.members.push(thread);
    rows.add(isUnder ? group : thread);
  }
  const waiting = [...rows].filter((row) => row.question);
  return [...new Set([...waiting, ...[...byName.values()].filter((group) => !rows.has(group)), ...rows])];
}

function having(words, rows) {
  const has = (it) => `${it.title} ${it.id ?? it.name} ${it.folder} ${it.standing}`.toLowerCase().includes(words);
  return rows
    .map((row) => (row.members && !has(row) ? { ...row, members: row.members.filter(has) } : row))
    .filter((row) => has(row) || row.members?.length);
}

export function sidebar() {
  const filter = byId("filter");
  let listing = null;
  let open = {};

  function draw() {
    if (!listing) return;
    const words = filter.value.trim().toLowerCase();
    const found = having(words, gathered(listing));
    filter.hidden = listing.threads.length < WORTH_A_FILTER && !words;
    redraw(byId("threads"), [found, open], () => [
      SECTIONS.map((title) =>
        section(
          title,
          found.filter((it) => sectionOf(it) === title),
          open,
        ),
      ),
      !found.length && paragraph(words ? "No thread has these words." : "No threads yet.", "quiet"),
    ]);
  }

  filter.oninput = draw;
  byId("menu").onclick = () => unfold(byId("menu").ariaExpanded !== "true");
  byId("threads").onclick = (event) => {
    if (!event.target.closest("a")) return;
    unfold(false);
    byId("view").focus();
  };
  addEventListener("keydown", (event) => event.key === "Escape" && unfold(false));
  return {
    show(latest) {
      listing = latest;
      draw();
    },
    navigate({ thread, group }) {
      open = { thread, group };
      unfold(false);
      draw();
    },
  };
}

/** On a narrow screen the list takes the place of the thread. */
function unfold(isShown) {
  byId("menu").ariaExpanded = isShown;
  document.body.classList.toggle("listing", isShown);
}

function section(title, rows, open) {
  if (!rows.length) return null;
  const asking = rows.filter((row) => row.question);
  const latestGroups = rows.filter((row) => row.members).slice(0, UNFOLDED.groups);
  const item = (row) => (row.members ? groupItem(row, open, latestGroups.includes(row)) : threadItem(row, open));
  return [
    element("h2", {}, title, element("span", {}, ` ${asking.length || rows.length}`)),
    element("ul", {}, rows.slice(0, MOST_ROWS).map(item)),
    rows.length > MOST_ROWS && paragraph("Search to find the older ones.", "quiet"),
  ];
}

function groupItem(group, open, isRecent) {
  const isOpen = group.name === open.group || group.members.some((it) => it.id === open.thread);
  const members = group.members.toSorted((one, other) => one.id.localeCompare(other.id, "en", { numeric: true }));
  const shown = isOpen ? members : members.slice(0, isRecent ? UNFOLDED.threads : 0);
  const item = (thread) => {
    const name = thread.id.slice(group.name.length + 1);
    return threadItem({ ...thread, title: group.kind === "batch" ? name : `Attempt ${name}`, folder: "" }, open);
  };
  const own = link(group, { group: group.name }, group.name === open.group);
  return element("li", { class: "group" }, own, shown.length > 0 && element("ul", {}, shown.map(item)));
}

const threadItem = (thread, open) => element("li", {}, link(thread, { thread: thread.id }, thread.id === open.thread));

function link(row, route, isOpen) {
  const { title, folder, standing, progress, question, group } = row;
  const facts = [standing, progress, question && group ? row.id : lastPart(folder)].filter(Boolean).join(" · ");
  const tip = [title, [route.thread ?? route.group, folder].filter(Boolean).join(" · ")].join("\n");
  return element(
    "a",
    { href: linkTo(route), title: tip, "aria-current": isOpen && "page" },
    dot(row),
    element("span", { class: "name" }, title),
    element("small", {}, facts),
  );
}
