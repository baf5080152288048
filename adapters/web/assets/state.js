// What is shown, and the address that keeps it.

let source;
let picture;
let lanesById = new Map();

// A null time is the picture's own start or end, so that a live page moves along with it.
const defaults = { node: null, at: null, from: null, to: null, resource: "", find: "", only: "", group: "type", sort: "stuck" };
const view = { ...defaults };
const timeKeys = ["at", "from", "to"];
const narrowest = 2000;

const cursor = () => clamp(view.at ?? picture.end, picture.start, picture.end);
const windowStart = () => clamp(view.from ?? picture.start, picture.start, picture.end - narrowest);
const windowEnd = () => Math.max(windowStart() + narrowest, Math.min(view.to ?? picture.end, picture.end));
const pickedLane = () => lanesById.get(view.node);

const laneStart = (lane) => lane.spells[0][0];
const spellEnd = (lane, index) => lane.spells[index + 1]?.[0] ?? lane.end ?? picture.end;

// spellAt returns the index of a lane's spell at a time, or -1 if the node was not there.
const spellAt = (lane, time) => (time >= lane.end ? -1 : lastBefore(lane.spells, time, (spell) => spell[0]));
const lookAt = (lane, time) => picture.looks[lane.spells[spellAt(lane, time)]?.[1]];

function change(changes) {
  const rearranged = ["find", "only", "group", "sort"].some((key) => key in changes && changes[key] !== view[key]);
  Object.assign(view, changes);
  if (rearranged) {
    arrangeRows();
    byId("lanes").scrollTop = 0;
  }
  render();
  keepAddress();
}

function windowOf(from, width) {
  if (width >= picture.end - picture.start) return { from: null, to: null };
  from = Math.round(clamp(from, picture.start, picture.end - width));
  return { from, to: Math.round(from + width) };
}

function zoom(factor, around = clamp(cursor(), windowStart(), windowEnd())) {
  const width = windowEnd() - windowStart();
  const next = Math.max(narrowest, width * factor);
  change(windowOf(around - ((around - windowStart()) * next) / width, next));
}

// moveCursor brings the window along if the time lies outside it.
function moveCursor(time, changes = {}) {
  const at = Math.round(clamp(time, picture.start, picture.end));
  const width = windowEnd() - windowStart();
  change({ at, ...(at < windowStart() || at > windowEnd() ? windowOf(at - width / 2, width) : {}), ...changes });
}

let addressTimer;

// Browsers limit how often a page may rewrite its address.
function keepAddress() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => {
    const changed = Object.entries(view).filter(([key, value]) => value !== defaults[key]);
    const pairs = changed.map(([key, value]) => `${key}=${timeKeys.includes(key) ? new Date(value).toISOString() : encodeURIComponent(value)}`);
    history.replaceState(null, "", "#" + pairs.join("&"));
  }, 150);
}

function readAddress() {
  clearTimeout(addressTimer);
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, otherwise] of Object.entries(defaults)) {
    const text = given.get(key);
    view[key] = (timeKeys.includes(key) ? Date.parse(text) : key === "node" ? Number(text) : text) || otherwise;
  }
  if (!Object.hasOwn(groupings, view.group)) view.group = defaults.group;
  if (!Object.hasOwn(orders, view.sort)) view.sort = defaults.sort;
  if (!Object.hasOwn(tones, view.only)) view.only = "";
}
