// Small pieces of wording.

import { code, element } from "./dom.js";

export const capital = (word) => word.charAt(0).toUpperCase() + word.slice(1);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const lastPart = (path) => path.split("/").findLast(Boolean) ?? path;

/** How a thread, a goal or a group stands, as a colour. */
export function dot({ question, running, cause, status }) {
  const mood = question ? "waiting_user" : running ? "running" : cause ? "error" : status;
  return element("span", { class: `dot ${mood}` });
}

/** Plain text, in which only `code` is set apart. */
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? code(part) : part));

/** Characters that hide or reorder text are spelled out, so that what is approved is what was read. */
export function visible(text) {
  const spelled = (character) => `‹U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`;
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelled);
}

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
const IN_FULL = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

/** With its day, unless that is today. */
export function time(seconds) {
  if (!seconds) return null;
  const date = new Date(seconds * 1000);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${DAY.format(date)}, `;
  return element("time", { datetime: date.toISOString(), title: IN_FULL.format(date) }, day + CLOCK.format(date));
}
