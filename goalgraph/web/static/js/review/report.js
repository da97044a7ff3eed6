// A goal's report, to read, copy and download.

import { button, download, element, fill, markdown, redraw } from "../lib/dom.js";
import { alertLine, attempt, once } from "../lib/forms.js";

export function showReport(root, { api, route, watch }) {
  const alert = alertLine();
  const status = element("p", { class: "total quiet", role: "status" }, "Markdown, fit for a pull request.");
  const article = element("article", { id: "report" });
  let report;
  let version;

  async function copy() {
    await navigator.clipboard.writeText((await report).text);
    fill(status, "Copied.");
  }

  async function load() {
    const asked = (report = api.get("proof"));
    const { markdown: tree, text } = await asked;
    if (asked === report) redraw(article, text, () => markdown(tree));
  }

  const save = async () => download(`${route.thread}-report.md`, (await report).text);
  const buttons = element(
    "div",
    { class: "buttons" },
    button("Copy", once(alert, copy)),
    button("Download", once(alert, save)),
  );
  fill(root, element("div", { class: "toolbar" }, status, buttons), alert, article);
  watch((goal) => {
    const latest = JSON.stringify([goal.status, goal.turns_used, goal.revision, goal.checklist]);
    if (latest !== version) attempt(alert, load);
    version = latest;
  });
}
