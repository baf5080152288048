// The page's axis and the wall clock. Times are written as the command line writes them, and as its --at reads them.

const [second, minute, dayLength] = [1000, 60e3, 86400e3];

/** @type {(time: Time) => Clock} */
const clockAt = (time) => whole.clocks[Math.max(0, lastBefore(whole.clocks, time, (clock) => clock.from))];
/** Returns what turns an axis time into local milliseconds since 1970. @type {(clock: Clock) => number} */
const handsOf = (clock) => clock.shift + clock.offset * second;
/** @type {(time: Time) => string} */
const isoOf = (time) => new Date(time + handsOf(clockAt(time))).toISOString();
/** @type {(time: Time) => string} */
const dateOf = (time) => isoOf(time).slice(0, 10);

/** Names a moment exactly, with its milliseconds if it has any. @param {Time} time */
function moment(time) {
  return `${dateOf(time)} ${isoOf(time).slice(11, time % second ? 23 : 19)} ${clockAt(time).zone}`;
}

/** Names the second in which something happened. @type {(time: Time) => string} */
const roughly = (time) => `${dateOf(time)} ${isoOf(time).slice(11, 19)} ${clockAt(time).zone}`;

/** Leaves out of the start what the end repeats. @param {Period} period */
function between({ from, to }) {
  const [start, end] = [roughly(from), roughly(to)];
  if (clockAt(from).zone !== clockAt(to).zone) return `${start} to ${end}`;
  return `${start.slice(0, 19)} to ${dateOf(from) === dateOf(to) ? end.slice(11) : end}`;
}

/** @template {Period} T @param {T[]} periods @param {Time} time */
function periodAt(periods, time) {
  const period = periods[lastBefore(periods, time, (each) => each.from)];
  return period && time < period.to ? period : undefined;
}

/** @type {(time: Time) => Blind | undefined} */
const blindAt = (time) => periodAt(picture.blinds, time);
/** Ignores the moment that a new daemon needs to read Ray. @type {(blind: Period | undefined) => boolean} */
const isLong = (blind) => blind !== undefined && blind.to - blind.from >= 2 * second;
/** Reports whether the wall clock showed a time twice, so that it names no moment. @param {Time} time */
const isRepeated = (time) => Boolean(periodAt(whole.repeats, time));

/** Returns the times at which the clock showed something. @param {(clock: Clock) => number} wallBy */
function timesShowing(wallBy) {
  return whole.clocks.flatMap((clock) => {
    const time = wallBy(clock) - clock.shift;
    return clockAt(time) === clock ? [time] : [];
  });
}

const timePattern = /^(?:(\d{4}-\d\d-\d\d)[ T]?)?(?:(\d\d?)(:\d\d(?::\d\d(?:\.\d{1,3})?)?))? ?(Z|UTC|[+-]\d\d:\d\d)?$/i;

/**
 * Reads a typed time. Of several that it can mean, it is the nearest. It throws an Error that says what is wrong.
 * @param {string} text @param {Time} near
 */
function readTime(text, near) {
  const [, date, hour, rest, zone] = timePattern.exec(text.replace(/["'\s]+/g, " ").trim()) ?? [];
  const dates = date ? [date] : [0, -1, 1].map((days) => dateOf(near + days * dayLength));
  const clock = `${(hour ?? "0").padStart(2, "0")}${rest ?? ":00"}`;
  const walls = dates.map((each) => Date.parse(`${each}T${clock}${/^[+-]/.test(zone) ? zone : "Z"}`));
  // Date.parse rolls the 30th of February over into March.
  const read = (date || hour) && !walls.some(Number.isNaN) && new Date(dates[0]).toISOString().startsWith(dates[0]);
  if (!read) throw new Error(`Write a time such as 14:05 or ${roughly(near)}.`);
  for (const wall of walls) {
    const times = timesShowing((each) => wall - (zone ? 0 : each.offset * second))
      .filter((time) => time > whole.start - second && time <= whole.end)
      .sort((a, b) => Math.abs(a - near) - Math.abs(b - near));
    if (times.length) return times[0];
  }
  throw new Error(`This page has no such time. It runs from ${between({ from: whole.start, to: whole.end })}.`);
}

/** Returns round times of the wall clock, far enough apart for their labels. @param {Scale} scale */
function timeTicks({ from, to, left, right }) {
  const clocks = whole.clocks.filter((clock, i) => clock.from <= to && (whole.clocks[i + 1]?.from ?? Infinity) > from);
  const zones = new Set(clocks.map((clock) => clock.zone));
  const least = ((to - from) * (zones.size > 1 ? 110 : 80)) / Math.max(1, right - left);
  const steps = [1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step = second * (steps.find((each) => each * second >= least) ?? Math.ceil(least / dayLength) * 86400);
  /** @type {{at: Time, label: string}[]} */
  const ticks = [];
  clocks.forEach((clock, i) => {
    const [hands, end] = [handsOf(clock), Math.min(to + 1, clocks[i + 1]?.from ?? Infinity)];
    for (let at = Math.ceil((Math.max(from, clock.from) + hands) / step) * step - hands; at < end; at += step) {
      const time = isoOf(at).slice(11, step < minute ? 19 : 16) + (zones.size > 1 ? " " + clock.zone : "");
      ticks.push({ at, label: (at + hands) % dayLength ? time : dateOf(at) });
    }
  });
  return ticks;
}
