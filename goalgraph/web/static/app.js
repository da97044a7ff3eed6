// Text from users, models and tools reaches the page only as text nodes, through `element`.

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const LIMITS = ["max_turns", "max_tokens", "max_cost", "max_time"];

let thread = "";
let state = {};
let events = null;
let oldestSeq = 0;
let shownGoal = null;
const calls = new Map();
const earlyResults = new Map();

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

const address = (path, query) => `api/${path}?${new URLSearchParams({ token, thread, ...query })}`;

async function request(path, query, body) {
  const response = await fetch(address(path, query), body && { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.headers.get("content-type").includes("json") ? response.json() : response.text();
}

async function attempt(errorId, work) {
  byId(errorId).hidden = true;
  try {
    await work();
  } catch (error) {
    const text = error instanceof TypeError ? "The server cannot be reached. Is `goalgraph serve` running?" : error.message;
    Object.assign(byId(errorId), { hidden: false, textContent: text });
  }
}

// Redrawing what has not changed would take the focus and the selection from the user.
function redraw(node, data, draw) {
  const drawn = JSON.stringify(data);
  if (node.drawn !== drawn) Object.assign(node, { drawn }).replaceChildren(...draw().flat().filter(Boolean));
}

function keepingBottom(change) {
  const scroller = byId("scroller");
  const atBottom = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
  change();
  if (atBottom) scroller.scrollTop = scroller.scrollHeight;
}

// Threads

async function listThreads() {
  const { threads, workspace } = await request("threads");
  byId("start-form").workspace.placeholder = workspace;
  redraw(byId("threads"), [threads, thread], () => threads.map(threadLink));
}

function threadLink({ id, title, status, standing, running }) {
  const dot = element("span", { className: `dot ${status} ${running ? "running" : ""}` });
  const link = element(
    "a",
    { href: `#${encodeURIComponent(id)}`, ariaCurrent: id === thread ? "page" : null },
    element("span", { className: "name" }, title),
    element("small", {}, dot, `${standing} · ${id}`),
  );
  return element("li", {}, link);
}

async function openThread() {
  const opened = (thread = decodeURIComponent(location.hash.slice(1)));
  events?.close();
  calls.clear();
  earlyResults.clear();
  showSidebar(false);
  byId("conversation").replaceChildren();
  byId("earlier").hidden = true;
  byId("welcome").hidden = Boolean(thread);
  byId("input").value = sessionStorage.getItem(`draft ${thread}`) ?? "";
  showState({});
  const listing = listThreads();
  if (thread) {
    const page = await request("messages");
    if (opened !== thread) return;
    keepingBottom(() => (prependPage(page), showState(page.state)));
    events = new EventSource(address("events", { after: page.entries.at(-1)?.seq ?? 0 }));
    events.onmessage = ({ data }) => keepingBottom(() => takeNews(JSON.parse(data)));
    events.onerror = () => (byId("standing").textContent = "Not connected. Reopen the address that `goalgraph serve` printed.");
  }
  await listing;
}

function takeNews({ entries, state }) {
  if (state.gone) return attempt("error", openThread);
  byId("conversation").append(...entries.flatMap(entryNodes));
  showState(state);
}

// The conversation

function prependPage({ entries, more }) {
  byId("conversation").prepend(...entries.flatMap(entryNodes));
  byId("earlier").hidden = !more;
  oldestSeq = entries[0]?.seq;
}

function fold(className, title, text) {
  return element("details", { className }, element("summary", {}, title), element("pre", {}, text));
}

function entryNodes(entry) {
  const { kind, text } = entry;
  if (kind === "result") return showResult(entry);
  if (kind === "continuation") return [fold("runtime", "Message from the runtime", text)];
  if (kind === "spec") return [Object.assign(fold("spec", "Spec", text), { open: true })];
  if (kind === "ended") return [element("button", { className: "card", onclick: () => openDetails(entry.goal_id) }, text)];
  const message = text.trim() && element("p", { className: `message ${kind}` }, text.trim());
  return [message, ...(entry.calls ?? []).map(callNode)].filter(Boolean);
}

function callNode({ id, tool, arguments: given }) {
  const gist = given.command ?? given.pattern ?? given.path ?? given.query ?? given.url ?? "";
  const listed = Object.entries(given).map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
  const node = fold("call pending", [element("b", {}, tool), ` ${String(gist).slice(0, 300)}`], listed.join("\n"));
  calls.set(id, node);
  if (earlyResults.has(id)) showResult(earlyResults.get(id));
  return node;
}

function showResult(entry) {
  const call = calls.get(entry.id);
  if (!call) earlyResults.set(entry.id, entry); // its call is on an earlier page
  call?.append(element("pre", {}, entry.text));
  call?.classList.replace("pending", entry.failed ? "failed" : "done");
  return [];
}

async function send(text) {
  const { id } = await request("messages", {}, { text });
  location.hash = encodeURIComponent(id);
}

// The chip and the question

function showState(news) {
  const { goal, question, workspace } = (state = news);
  const open = Boolean(goal?.words.open);
  byId("title").textContent = goal?.text.slice(0, 300) ?? (thread ? "Conversation" : "New conversation");
  byId("place").textContent = workspace ? `${thread} · ${workspace}` : "";
  byId("open-details").hidden = !goal;
  Object.assign(byId("chip"), { hidden: !open, textContent: goal?.words.chip, className: goal?.running ? "running" : "" });
  byId("standing").textContent = open ? `${goal.words.standing} · ${goal.words.usage}` : state.running ? "working" : "";
  const verb = goal?.running ? "pause" : "resume";
  const quick = { textContent: capital(verb), onclick: () => attempt("error", () => send(`/goal ${verb}`)) };
  Object.assign(byId("quick"), quick, { hidden: !open || Boolean(question || goal.words.obstacles[verb]) });
  byId("question").hidden = !question;
  byId("question-text").textContent = question?.question ?? "";
  byId("input").placeholder = question ? "Or type your own answer" : "Message the agent, or /goal …";
  redraw(byId("options"), question, () => question?.options.map(optionButton) ?? []);
  document.title = `${question ? "(?) " : ""}goalgraph`;
  if (goal && shownGoal?.id === goal.id) showDetails(goal);
}

function optionButton({ label, description }, index) {
  const onclick = () => attempt("error", () => send(label));
  const text = element("span", {}, element("b", {}, label), description && element("small", {}, description));
  return element("button", { onclick }, element("kbd", {}, `${index + 1}`), text);
}

const capital = (word) => word[0].toUpperCase() + word.slice(1);

// Details

async function openDetails(goalId) {
  await attempt("error", async () => {
    showDetails(await request("goal", { goal: goalId }));
    byId("diff").open = byId("report").open = false;
    byId("details-error").hidden = true;
    byId("details").showModal();
  });
}

const command = (text) => attempt("details-error", () => send(`/goal ${text}`));
const section = (title, nodes) => nodes.length && element("section", {}, element("h3", {}, title), nodes);
const line = (text, className = "") => text && element("p", { className }, text);

function showDetails(goal) {
  const { words, usage, ...rest } = (shownGoal = goal);
  byId("details-title").textContent = `Goal: ${words.standing}`;
  byId("controls").hidden = !words.open;
  redraw(byId("summary"), [rest, words.open], () => [
    line(goal.text, "goal-text"),
    line(goal.stop_reason, "quiet"),
    line(goal.last_reason && `Last judgment: ${goal.last_reason}`, "quiet"),
    section("Checklist", goal.checklist.map((item, index) => itemNode(item, index + 1, words.open))),
    section("Todos", goal.todos.map(({ text, done }) => line(`${done ? "✓" : "○"} ${text}`))),
  ]);
  redraw(byId("buttons"), words.obstacles, () => words.buttons.map((verb) => control(verb, words.obstacles[verb])));
  redraw(byId("facts"), goal, () => [
    section("Usage", [line(words.usage), ...Object.entries(words.roles).map(([role, spend]) => line(`${role}: ${spend}`, "quiet")), line(`Limits: ${words.limits}`)]),
    section("Unknown effects", goal.unknown_effects.map((effect) => line(`${effect.tool} ${JSON.stringify(effect.arguments)}`, "code"))),
    section("Protected paths that were changed", goal.tampered.map((path) => line(path, "code"))),
    section("Flagged changes", goal.flagged.map((flag) => line(`${flag.path} ${flag.change} (${flag.why}): ${flag.accepted ?? "not accepted"}`))),
    section("Decisions", goal.decisions.map(({ question, choice }) => line(`${question} → ${choice ?? "not decided yet"}`))),
    section("Spec", goal.spec ? [line(goal.spec)] : []),
  ]);
}

function itemNode(item, number, open) {
  const mark = item.waived ? "waived" : item.done ? "done" : "open";
  const waive = element("button", { ariaLabel: `Waive item ${number}`, onclick: () => command(`waive ${number}`) }, "Waive");
  const notes = [item.waived ? "Waived by you" : item.reason, ...item.evidence.map(({ kind, ref, digest }) => `${kind}: ${ref} (${digest.slice(0, 8)})`)];
  return element(
    "div",
    { className: `item ${mark}` },
    element("span", { className: "tick", role: "img", ariaLabel: mark }, { waived: "–", done: "✓", open: "" }[mark]),
    element("div", {}, line(`${number}. ${item.text}`), notes.map((note) => note && element("small", {}, note))),
    open && mark === "open" && waive,
  );
}

function control(verb, obstacle) {
  const onclick = () => (verb !== "clear" || confirm("Clear this goal? It cannot be resumed.")) && command(verb);
  const button = element("button", { disabled: Boolean(obstacle), onclick }, capital(verb));
  return element("div", {}, button, obstacle && element("small", {}, obstacle));
}

// Wiring

function showSidebar(shown) {
  byId("sidebar").classList.toggle("shown", shown);
  byId("menu").ariaExpanded = shown;
}

function onSubmit(id, errorId, work) {
  byId(id).onsubmit = async (event) => {
    event.preventDefault();
    if (event.target.busy) return;
    event.target.busy = true;
    await attempt(errorId, () => work(event.target));
    event.target.busy = false;
  };
}

onSubmit("composer", "error", async ({ input }) => {
  const [text, draft] = [input.value, `draft ${thread}`];
  if (!text.trim()) return;
  await send(text);
  if (input.value === text) input.value = "";
  sessionStorage.removeItem(draft);
});

onSubmit("start-form", "start-error", async (form) => {
  const lines = (name) => form[name].value.split("\n").filter((line) => line.trim());
  const limits = Object.fromEntries(LIMITS.map((name) => [name, form[name].value]));
  const lists = ["checks", "criteria", "protect", "hidden_checks", "hide"].map((name) => [name, lines(name)]);
  const goal = { objective: form.objective.value, ...Object.fromEntries(lists) };
  const { id } = await request("threads", {}, { ...goal, limits, workspace: form.workspace.value });
  form.reset();
  byId("start").close();
  location.hash = encodeURIComponent(id);
});

for (const verb of ["budget", "edit"]) {
  onSubmit(verb, "details-error", async (form) => (await send(`/goal ${verb} ${form.text.value}`), form.reset()));
}

for (const name of ["diff", "report"]) {
  byId(name).ontoggle = async ({ target }) => {
    if (!target.open) return;
    const text = await request(name, { goal: shownGoal.id }).catch((error) => error.message);
    const colour = (line) => (name === "diff" && { "+": "added", "-": "removed", "@": "quiet" }[line[0]]) || "";
    const lines = (text || "No changes.").split("\n").map((line) => element("span", { className: colour(line) }, `${line}\n`));
    target.querySelector("pre").replaceChildren(...lines);
  };
}

for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
byId("new-goal").onclick = () => byId("start").showModal();
byId("menu").onclick = () => showSidebar(!byId("sidebar").classList.contains("shown"));
byId("scroller").onclick = () => showSidebar(false);
byId("chip").onclick = byId("open-details").onclick = () => openDetails(state.goal.id);
byId("earlier").onclick = () => attempt("error", async () => prependPage(await request("messages", { before: oldestSeq })));
byId("input").oninput = ({ target }) => sessionStorage.setItem(`draft ${thread}`, target.value);
byId("input").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
};
onhashchange = () => attempt("error", openThread);
onhashchange();
setInterval(() => document.hidden || listThreads().catch(() => {}), 1500);
