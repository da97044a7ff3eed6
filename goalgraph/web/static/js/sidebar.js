// The list of threads.

import { byId, element, paragraph, redraw } from "./lib/dom.js";
import { linkTo } from "./lib/route.js";
import { lastPart } from "./lib/words.js";

const SECTIONS = ["Waiting for you", "Running", "Stopped", "Finished"];
const WORTH_A_FILTER = 10;
const MOST_ROWS = 300;

function sectionOf({ question, running, status }) {
  if (question) return "Waiting for you";
  if (running) return "Running";
  return [null, "achieved", "cleared"].includes(status) ? "Finished" : "Stopped";
}

export function sidebar() {
  const filter = byId("filter");
  let threads = null;
  let openThread = "";

  function draw() {
    if (!threads) return;
    const words = filter.value.trim().toLowerCase();
    const found = threads.filter((it) =>
      `${it.title} ${it.id} ${it.folder} ${it.standing}`.toLowerCase().includes(words),
    );
    filter.hidden = threads.length < WORTH_A_FILTER && !words;
    redraw(byId("threads"), [found, openThread], () => [
      SECTIONS.map((title) =>
        section(
          title,
          found.filter((it) => sectionOf(it) === title),
          openThread,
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
      threads = latest;
      draw();
    },
    navigate(route) {
      openThread = route.thread;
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

function section(title, threads, openThread) {
  if (!threads.length) return null;
  return [
    element("h2", {}, title, element("span", {}, ` ${threads.length}`)),
    element(
      "ul",
      {},
      threads.slice(0, MOST_ROWS).map((thread) => row(thread, openThread)),
    ),
    threads.length > MOST_ROWS && paragraph("Search to find the older ones.", "quiet"),
  ];
}

function row({ id, title, folder, status, cause, standing, progress, running, question }, openThread) {
  const mood = question ? "waiting_user" : running ? "running" : cause ? "error" : status;
  const facts = [standing, progress, lastPart(folder)].filter(Boolean).join(" · ");
  const link = element(
    "a",
    { href: linkTo({ thread: id }), title: `${title}\n${id} · ${folder}`, "aria-current": id === openThread && "page" },
    element("span", { class: `dot ${mood}` }),
    element("span", { class: "name" }, title),
    element("small", {}, facts),
  );
  return element("li", {}, link);
}
