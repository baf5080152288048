// Numbers and times as text, and text as elements. Nothing from a log is ever parsed as markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// plain writes out the characters that would reorder or hide the text around them.
const plain = (text) => String(text).replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child !== "").map((child) => (child instanceof Node ? child : plain(child))));
  return made;
}

// lastBefore returns the index of the last item whose time is at or before a time, or -1.
function lastBefore(items, time, timeOf) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const zoneAt = (time) => picture.zones.findLast((zone) => zone.from <= time) ?? picture.zones[0];
const stamp = (time) => new Date(time + zoneAt(time).offset * 1000).toISOString();
const clock = (time) => stamp(time).slice(11, 19);
const day = (time) => stamp(time).slice(0, 10);
const fullMoment = (time) => `${day(time)} ${clock(time)} ${zoneAt(time).name}`;
const moment = (time) => (day(picture.start) === day(picture.end) ? `${clock(time)} ${zoneAt(time).name}` : fullMoment(time));

function span(ms) {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)}m`;
  return seconds < 172800 ? `${+(seconds / 3600).toFixed(1)}h` : `${+(seconds / 86400).toFixed(1)}d`;
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const number = (value) => numbers.format(value);
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// unitOf returns the size and the name of the unit that suits an amount of a resource.
function unitOf(resource, value) {
  if (resource !== "memory" && resource !== "object_store_memory") return [1, ""];
  const power = clamp(Math.floor(Math.log2(value) / 10), 0, 5);
  return [1024 ** power, " " + ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]];
}

function amount(resource, value) {
  const [size, name] = unitOf(resource, value);
  return number(value / size) + name;
}

function spend({ hours, cost, unpriced_hours: unpriced, uncertain_hours: uncertain }) {
  if (cost === undefined) return `${number(hours)} node-hours`;
  const without = [unpriced && `${number(unpriced)} unpriced`, uncertain && `${number(uncertain)} unobserved`].filter(Boolean).join(" and ");
  return `${number(hours)} node-hours, $${cost.toFixed(2)}${without && ` (without ${without} hours)`}`;
}
