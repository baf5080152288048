// Numbers as text, and text as elements. Nothing from a log is ever parsed as markup.

/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => HTMLInputElement} */
const control = (id) => /** @type {HTMLInputElement} */ (byId(id));
/** @type {(id: string) => HTMLCanvasElement} */
const canvasOf = (id) => /** @type {HTMLCanvasElement} */ (byId(id));

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((all, value) => all + value, 0);

/** Writes out the characters that would reorder or hide the text around them. @param {string} text */
function plain(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));
}

/** Leaves out the children that are not there. @param {Child[]} children */
function present(children) {
  return children.filter((child) => !!child).map((child) => (child instanceof Node ? child : plain(String(child))));
}

/** @param {string} tag @param {string} [className] @param {Child[]} children */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...present(children));
  return made;
}

/**
 * Returns the index of the last item whose time is at or before a time, or -1.
 * @template T @param {T[]} items @param {Time} time @param {(item: T) => Time} timeOf
 */
function lastBefore(items, time, timeOf) {
  let low = 0;
  for (let high = items.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** Gives a length of time in at most two units, as the command line does. @param {number} ms */
function span(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  /** @param {number} value */
  const two = (value) => String(value).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 600 && seconds % 60) return `${minutes}m${two(seconds % 60)}s`;
  if (minutes < 60) return `${minutes}m`;
  return hours < 48 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
/** @type {(value: number) => string} */
const number = (value) => numbers.format(value);
/** @type {(n: number, noun: string) => string} */
const count = (n, noun) => `${number(n)} ${noun}${number(n) === "1" ? "" : "s"}`;

/** Rounds as the command line does, which gives more digits to what would be nothing. @param {number} value */
function dollars(value) {
  return "$" + value.toFixed(value > 0 && value < 0.005 ? 4 : 2).replace(/\d(?=(\d{3})+\.)/g, "$&,");
}

/** @type {(spend: {hours: number}) => string} */
const nodeHours = ({ hours }) => `${number(hours)} node-hours`;
/** Gives the cost or, where there is no price, the hours. @type {(spend: Spend) => string} */
const costOf = (spend) => (spend.cost === undefined ? nodeHours(spend) : dollars(spend.cost));

/** Names the hours that a cost leaves out, or gives "". @param {Spend} spend */
function leftOut({ cost, unpriced_hours: unpriced, uncertain_hours: uncertain }) {
  const parts = [
    cost !== undefined && unpriced >= 0.005 && `${count(unpriced, "hour")} without a price`,
    uncertain && `${count(uncertain, "unobserved hour")} that may not have been billed`,
  ].filter(Boolean);
  return parts.length ? `${cost === undefined ? "with" : "the cost leaves out"} ${parts.join(" and ")}` : "";
}

/**
 * Returns the size and the name of the unit that suits an amount.
 * @param {string} resource @param {number} value @returns {[number, string]}
 */
function unitOf(resource, value) {
  if (resource !== "memory" && resource !== "object_store_memory") return [1, ""];
  const power = clamp(Math.floor(Math.log2(value) / 10), 0, 5);
  return [1024 ** power, " " + ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]];
}

/** @param {string} resource @param {number} value */
function amount(resource, value) {
  const [size, name] = unitOf(resource, value);
  return number(value / size) + name;
}
