// @ts-check

/** The two forms in which the server writes a time: 2027-01-04 21:00:05 UTC, and Mon 2027-01-04 22:00 UTC+1. */
const writtenTime = /(?:\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(\d{4}-\d\d-\d\d) (\d\d:\d\d)(:\d\d)? UTC(?:([+-])(\d\d?)(:\d\d)?)?/;
const fullLayout = "2006-01-02 15:04:05";
const weekdays = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];

/**
 * @param {Date} instant
 * @param {number} offset in minutes east of UTC
 * @param {string} layout any part of fullLayout
 */
function readClock(instant, offset, layout) {
  const reading = new Date(instant.getTime() + offset * 60000).toISOString().replace("T", " ");
  const start = fullLayout.indexOf(layout);
  return reading.slice(start, start + layout.length);
}

/** @param {Date} instant */
function readersOffset(instant) {
  const minutes = Math.abs(instant.getTimezoneOffset());
  if (minutes === 0) return "UTC";
  const sign = instant.getTimezoneOffset() < 0 ? "+" : "-";
  return `UTC${sign}${Math.floor(minutes / 60)}${minutes % 60 ? `:${minutes % 60}` : ""}`;
}

/**
 * @param {RegExpExecArray} match of writtenTime
 * @returns {?HTMLTimeElement} the same time in the reader's zone, with UTC on hover
 */
function inReadersZone([, weekday, date, clock, seconds, sign, hours, minutes]) {
  const offset = sign ? `${sign}${hours.padStart(2, "0")}${minutes ?? ":00"}` : "Z";
  const instant = new Date(`${date}T${clock}${seconds ?? ""}${offset}`);
  if (Number.isNaN(instant.getTime())) return null;
  const layout = seconds ? fullLayout : "2006-01-02 15:04";
  const day = weekday ? `${weekdays[instant.getDay()]} ` : "";
  const element = document.createElement("time");
  element.dateTime = instant.toISOString();
  element.title = `${readClock(instant, 0, layout)} UTC`;
  element.textContent = `${day}${readClock(instant, -instant.getTimezoneOffset(), layout)} ${readersOffset(instant)}`;
  return element;
}

/** @param {Text} text */
function localizeText(text) {
  // Code and quotations are somebody else's words.
  if (text.parentElement?.closest("code, pre, q, textarea, option, time, title")) return;
  for (let match = writtenTime.exec(text.data); match; match = writtenTime.exec(text.data)) {
    const written = text.splitText(match.index);
    text = written.splitText(match[0].length);
    written.replaceWith(inReadersZone(match) ?? match[0]);
  }
}

/**
 * Shows every time within an element in the reader's zone. Sentences are stored and shared among readers, so the server can't.
 * @param {Element} root
 */
function localizeTimes(root) {
  /** @type {Text[]} */
  const texts = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    if (walker.currentNode instanceof Text && walker.currentNode.data.includes(" UTC")) texts.push(walker.currentNode);
  }
  texts.forEach(localizeText);
  for (const clock of root.querySelectorAll("time[data-clock]")) {
    const instant = new Date(clock.getAttribute("datetime") ?? "");
    clock.textContent = readClock(instant, -instant.getTimezoneOffset(), clock.getAttribute("data-clock") ?? "");
  }
}

localizeTimes(document.body);

// A time that is typed without an offset is meant by the reader's clocks.
document.addEventListener("submit", ({ target }) => {
  if (!(target instanceof HTMLFormElement)) return;
  for (const field of target.querySelectorAll("input[data-time]")) {
    const typed = field instanceof HTMLInputElement ? /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d)(?::\d\d)?)?$/.exec(field.value.trim()) : null;
    if (!typed || !(field instanceof HTMLInputElement)) continue;
    const instant = new Date(`${typed[1]}T${(typed[2] ?? "12:00").padStart(5, "0")}`);
    if (instant.getTimezoneOffset()) field.value = `${typed[0]} ${readersOffset(instant)}`;
  }
}, true);

// A new form starts in the reader's zone. The server marks the field only while no time depends on it.
for (const field of document.querySelectorAll("input[data-readers-zone]")) {
  if (field instanceof HTMLInputElement) field.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
}
document.getElementById("time-zones")?.append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option("", zone)));
