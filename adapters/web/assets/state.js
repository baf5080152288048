// What is shown.

/** @type {Source} */
let source;
/** @type {Overview} */
let overview;
/** @type {Summary} */
let summary;
/** The picture of all the history. @type {Picture} */
let whole;
/** The one that is drawn: the whole, or a part of it in more detail. @type {Picture} */
let picture;
/** @type {Map<number, Lane>} */
let lanesById = new Map();
/** The flags that have a command read this page's log. @type {string[]} */
let sourceFlags = [];

/** A null time is the history's own start or end, so that a live page moves along with it. @type {View} */
const defaults = {
  node: null, at: null, from: null, to: null,
  resource: "", by: "type", find: "", only: "", finding: "", job: "", group: "type", sort: "stuck", detail: "",
};
const view = { ...defaults };
const noFilters = { find: "", only: "", finding: "", job: "" };
const narrowest = 2 * second;

const cursor = () => clamp(view.at ?? whole.end, whole.start, whole.end);
const windowStart = () => clamp(view.from ?? whole.start, whole.start, whole.end - narrowest);
const windowEnd = () => Math.max(windowStart() + narrowest, Math.min(view.to ?? whole.end, whole.end));
const pickedLane = () => lanesById.get(view.node ?? 0);

/** @type {(lane: Lane) => Time} */
const laneStart = (lane) => lane.spells[0][0];
/** @type {(lane: Lane, index: number) => Time} */
const spellEnd = (lane, index) => lane.spells[index + 1]?.[0] ?? lane.end ?? picture.end;
/** Returns the index of a lane's spell, or -1 if the node was not there. @type {(lane: Lane, time: Time) => number} */
const spellAt = (lane, time) => (time >= (lane.end ?? Infinity) ? -1 : lastBefore(lane.spells, time, ([at]) => at));
/** @type {(lane: Lane, time: Time) => Look | undefined} */
const lookAt = (lane, time) => picture.looks[lane.spells[spellAt(lane, time)]?.[1]];
/** Returns a time in a period, and a whole second if it has one. @type {(from: Time, to: Time) => Time} */
const middleOf = (from, to) => Math.max(from, Math.floor((from + to) / 2 / second) * second);

/** @param {Picture} next */
function usePicture(next) {
  picture = next;
  lanesById = new Map(picture.lanes.map((lane) => [lane.id, lane]));
  indexWords();
  arrangeRows();
}

/** Reports whether the picture has all that the view asks for. */
function pictureServes() {
  const hasCursor = view.at === null || (picture.start <= view.at && view.at <= picture.end);
  return hasCursor && picture.start <= windowStart() && windowEnd() <= picture.end;
}

let readingPart = false;

/** Brings the picture into line with the view. A part has to be read first. */
async function choosePicture() {
  if (picture !== whole && !(view.detail && pictureServes())) usePicture(whole);
  if (!view.detail || picture !== whole || readingPart || !source.detail) return;
  [readingPart, byId("detail").ariaBusy] = [true, "true"];
  const part = await source.detail(windowStart(), windowEnd()).catch(showProblem);
  [readingPart, byId("detail").ariaBusy] = [false, "false"];
  if (part) usePicture(part);
  // The view may have left the part meanwhile.
  change(part ? {} : { detail: "" });
}

/** Changes the view without a history entry, as when scrubbing or typing. @param {Partial<View>} changes */
function change(changes) {
  const listing = () => [view.find, view.only, view.finding, view.job, view.group, view.sort].join("\n");
  const before = listing();
  Object.assign(view, changes);
  if (picture !== whole && !pictureServes()) view.detail = "";
  choosePicture();
  if (listing() !== before) {
    arrangeRows();
    byId("lanes").scrollTop = 0;
  }
  render();
  keepAddressSoon();
}

/** Changes the view in a step that the browser's Back undoes. @param {Partial<View>} changes */
function jump(changes) {
  keepAddress();
  change(changes);
  pushAddress();
}

/** @param {Time} from @param {number} width */
function windowOf(from, width) {
  if (width >= whole.end - whole.start) return { from: null, to: null };
  from = Math.round(clamp(from, whole.start, whole.end - width));
  return { from, to: Math.round(from + width) };
}

/** Returns a window on some times, with a margin. @param {Time[]} times */
function windowOn(...times) {
  const [from, to] = [Math.min(...times), Math.max(...times)];
  const margin = Math.max(30 * second, (to - from) / 8);
  return windowOf(from - margin, to - from + 2 * margin);
}

/** Returns the window that is wider by a factor, with one time in the same place. @param {number} factor */
function zoomed(factor, fixed = clamp(cursor(), windowStart(), windowEnd())) {
  const width = windowEnd() - windowStart();
  const next = Math.max(narrowest, width * factor);
  return windowOf(fixed - ((fixed - windowStart()) * next) / width, next);
}

/** Returns the changes that move the cursor, and the window too if the time lies outside it. @param {Time} time */
function cursorAt(time) {
  const [at, width] = [Math.round(clamp(time, whole.start, whole.end)), windowEnd() - windowStart()];
  return { at, ...(at < windowStart() || at > windowEnd() ? windowOf(at - width / 2, width) : {}) };
}

/** Follows a link to the timeline, and makes its node visible. @param {Partial<View>} changes */
function visit(changes) {
  keepAddress();
  pickedGroup = null;
  change(changes);
  if (changes.node && !pickedLane() && picture !== whole) change({ detail: "" });
  uncoverPicked();
  pushAddress();
}
