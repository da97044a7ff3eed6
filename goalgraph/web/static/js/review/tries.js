// The tries at a number to improve, as a plot and a table.

import { code, element, paragraph, shape } from "../lib/dom.js";
import { capital } from "../lib/words.js";

const BOX = { width: 720, height: 204, left: 76, right: 704, top: 14, bottom: 176 };
const MOST_TICKS = 12;

const FIGURES = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });
const CHANGE = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1, signDisplay: "exceptZero" });
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const show = (value) => (value == null ? "–" : FIGURES.format(value));

export function triesView(metric) {
  const { direction, command, baseline, best, target, spread, tries } = metric;
  const gain = baseline && best != null ? CHANGE.format((best - baseline) / Math.abs(baseline)) : "";
  const figures = [
    ["Baseline", show(baseline), spread ? `varies by ${show(spread)}` : ""],
    ["Best", show(best), gain],
    ["Target", target == null ? "none" : show(target), ""],
    ["Tries", `${tries.length}`, `${tries.filter((it) => it.kept).length} kept`],
  ];
  const figure = ([title, value, note]) =>
    element("div", {}, element("small", {}, title), element("b", {}, value), element("small", {}, note));
  return [
    paragraph([`${capital(direction)} `, code(command)]),
    element("div", { class: "figures" }, figures.map(figure)),
    plot(metric),
    tries.length > 0 && table(tries),
  ];
}

function table(tries) {
  const cells = (tag, values) =>
    element(
      "tr",
      {},
      values.map((value) => element(tag, {}, value)),
    );
  const rows = tries.map(({ turn, value, kept, note, reason }) =>
    cells("td", [`${turn}`, show(value), kept ? "kept" : "undone", [note, reason && element("small", {}, reason)]]),
  );
  const head = element("thead", {}, cells("th", ["Turn", "Value", "Outcome", "What was tried"]));
  return element("table", { id: "tries" }, head, element("tbody", {}, rows));
}

/** The line follows the kept tries from the baseline. One without a value is a cross on the axis. */
function plot({ baseline, target, tries }) {
  if (baseline == null || !tries.length) return null;
  const values = [baseline, target, ...tries.map((it) => it.value)].filter((value) => value != null);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (place) => BOX.left + 12 + ((BOX.right - BOX.left - 24) * place) / tries.length;
  const y = (value) =>
    BOX.bottom - 14 - (BOX.bottom - BOX.top - 14) * (high > low ? (value - low) / (high - low) : 0.5);

  const level = (value, kind) =>
    shape("line", { class: kind, x1: BOX.left, x2: BOX.right, y1: y(value), y2: y(value) });
  const label = (text, atX, atY, anchor) => shape("text", { x: atX, y: atY, "text-anchor": anchor }, text);
  const steps = tries.map((it, place) => `H${x(place + 1)}${it.kept && it.value != null ? `V${y(it.value)}` : ""}`);
  const marks = [{ turn: 0, value: baseline, kept: true }, ...tries].map(({ turn, value, kept }, place) => {
    const title = shape("title", {}, `${place ? `Turn ${turn}` : "Baseline"}: ${show(value)}`);
    const mark =
      value == null
        ? shape("path", { class: "failed", d: `M${x(place) - 4},${BOX.bottom - 4}l8,8m0,-8l-8,8` }, title)
        : shape("circle", { class: kept ? "kept" : "undone", cx: x(place), cy: y(value), r: 4 }, title);
    const hasTick = place % Math.ceil(tries.length / MOST_TICKS) === 0;
    return [mark, hasTick && label(place ? `${turn}` : "start", x(place), BOX.bottom + 20, "middle")];
  });
  // As many digits as it takes to tell the ends of the axis apart.
  const digits = 2 + Math.ceil(Math.log10(Math.max(Math.abs(low), Math.abs(high)) / (high - low) || 1));
  const rough = (value) =>
    value.toLocaleString("en", { maximumSignificantDigits: clamp(digits, 3, 6), notation: "compact" });
  const drawing = shape(
    "svg",
    { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": "The value at each try" },
    [...new Set([low, (low + high) / 2, high])].map((it) => [
      level(it, "grid"),
      label(rough(it), BOX.left - 8, y(it) + 4, "end"),
    ]),
    target != null && [level(target, "target"), label(`target ${show(target)}`, BOX.left + 4, y(target) - 6, "start")],
    shape("path", { class: "best", d: `M${x(0)},${y(baseline)}${steps.join("")}` }),
    marks,
  );
  return element(
    "figure",
    { class: "plot" },
    drawing,
    element("figcaption", {}, "By turn: ● kept, ○ undone, × no value"),
  );
}
