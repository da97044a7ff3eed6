// A report, to read, copy and download.

import { button, download, element, fill, markdown, redraw } from "../lib/dom.js";
import { alertLine, attempt, once } from "../lib/forms.js";

export function showReport(root, { api, route, watch }) {
  const refresh = reportView(root, () => api.get("proof"), route.thread);
  watch((goal) => refresh([goal.status, goal.turns_used, goal.revision, goal.checklist]));
}

/** Returns the function that fetches it anew, if what that is given has changed. */
export function reportView(root, fetchReport, name) {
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
    const asked = (report = fetchReport());
    const { markdown: tree, text } = await asked;
    if (asked === report) redraw(article, text, () => markdown(tree));
  }

  const save = async () => download(`${name}-report.md`, (await report).text);
  const buttons = element(
    "div",
    { class: "buttons" },
    button("Copy", once(alert, copy)),
    button("Download", once(alert, save)),
  );
  fill(root, element("div", { class: "toolbar" }, status, buttons), alert, article);
  return (facts) => {
    const latest = JSON.stringify(facts);
    if (latest !== version) attempt(alert, load);
    version = latest;
  };
}
