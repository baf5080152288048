// The keyboard and the controls.

const isNarrow = () => matchMedia("(max-width: 860px)").matches;

/** Scrolls to the timeline, and moves the focus there. */
function bringUpTimeline() {
  const narrowTarget = view.node ? "search" : view.job ? "time" : "waiting-section";
  byId(isNarrow() ? narrowTarget : "explorer").scrollIntoView();
  if (view.node && !isNarrow()) byId("lanes").scrollIntoView({ block: "nearest" });
  byId("lanes").focus({ preventScroll: true });
}

/** @param {boolean} forward */
function stepChanges(forward) {
  /** @param {Lane | undefined} lane */
  const changesOf = (lane) => (lane ? [...lane.spells.map(([from]) => from), lane.end ?? whole.end] : []);
  // A detailed part has changes that the whole picture lacks, but its own edges are not changes.
  const inPart = changesOf(pickedLane()).filter((time) => picture.start < time && time < picture.end);
  const times = [...changesOf(whole.lanes.find(({ id }) => id === view.node)), ...inPart].sort((a, b) => a - b);
  const time = forward ? times.find((each) => each > cursor()) : times.findLast((each) => each < cursor());
  if (time) change(cursorAt(time));
}

/** @param {number} direction @param {boolean} far */
function stepCursor(direction, far) {
  const step = Math.max(second, (windowEnd() - windowStart()) / (far ? 10 : 100));
  change(cursorAt(Math.round((cursor() + direction * step) / second) * second));
}

/** @param {Mark | undefined} mark */
function stepToMark(mark) {
  pickedGroup = null;
  goToMark(mark, change);
  uncoverPicked();
}

function atEnd() {
  return { at: null, from: view.from === null ? null : whole.end - (windowEnd() - windowStart()), to: null };
}

function toggleDetail() {
  const [from, to] = [windowStart(), windowEnd()];
  jump(view.detail ? { detail: "" } : { detail: "yes", at: clamp(cursor(), from, to), from, to });
}

const rowsInSight = () => Math.floor(byId("lanes").clientHeight / laneHeight) - 1;

/** @type {Record<string, (event: KeyboardEvent) => void>} */
const keys = {
  ArrowDown: () => stepRows(1),
  ArrowUp: () => stepRows(-1),
  PageDown: () => stepRows(rowsInSight()),
  PageUp: () => stepRows(-rowsInSight()),
  ArrowLeft: (event) => stepCursor(-1, event.shiftKey),
  ArrowRight: (event) => stepCursor(1, event.shiftKey),
  Home: () => change(cursorAt(whole.start)),
  End: () => change(atEnd()),
  "[": () => stepChanges(false),
  "]": () => stepChanges(true),
  ",": () => stepToMark(picture.marks.findLast(({ at }) => at < cursor())),
  ".": () => stepToMark(picture.marks.find(({ at }) => at > cursor())),
  "+": () => change(zoomed(0.5)),
  "=": () => change(zoomed(0.5)),
  "-": () => change(zoomed(2)),
  0: () => jump({ from: null, to: null }),
  Enter: () => rows.filter((row) => isPicked(row) && !row.lane).forEach((row) => fold(row.group)),
  "/": () => control("search").select(),
  g: () => control("time").select(),
  Escape: () => jump({ node: null, ...noFilters }),
  t: () => toggleTheme(),
  "?": () => helpDialog().showModal(),
};

const helpDialog = () => /** @type {HTMLDialogElement} */ (byId("help"));

/** Reports whether a key belongs to a focused control, or scrolls the page. @param {KeyboardEvent} event */
function isTaken({ target, key }) {
  if (!(target instanceof HTMLElement)) return false;
  const scrolls = /Up|Down|Home|End/.test(key) && (target.closest("aside, .sheet") || !timelineInSight(target));
  return target.matches("input, select") || (key === "Enter" && target.matches("button, summary")) || Boolean(scrolls);
}

/** @param {HTMLElement} focused */
function timelineInSight(focused) {
  const { top, bottom } = byId("lanes").getBoundingClientRect();
  return byId("timeline").contains(focused) || (top < innerHeight - groupHeight && bottom > groupHeight);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const chord = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
  if (!whole || chord || helpDialog().open) return;
  if (event.target === byId("search") && (event.key === "Enter" || event.key === "ArrowDown")) {
    byId("lanes").focus();
    pickedGroup = null;
    view.node = null;
    stepRows(0);
    return event.preventDefault();
  }
  if (event.target === byId("time") && event.key === "Enter") return goToTypedTime(event);
  if (event.target === byId("time") && event.key === "Escape") return byId("chart").focus();
  if (isTaken(event) || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  if (event.key === "/" || event.key === "g") byId("explorer").scrollIntoView();
  keys[event.key](event);
}

/** @param {Event} event */
function goToTypedTime(event) {
  event.preventDefault();
  const box = control("time");
  try {
    jump(cursorAt(readTime(box.value, cursor())));
    byId("chart").focus();
  } catch (error) {
    box.setCustomValidity(/** @type {Error} */ (error).message);
    box.reportValidity();
  }
}

function listenToControls() {
  for (const id of ["resource", "by", "group", "sort"]) byId(id).onchange = () => jump({ [id]: control(id).value });
  byId("search").oninput = () => change({ find: control("search").value, finding: "", job: "" });
  byId("time").oninput = () => control("time").setCustomValidity("");
  byId("time").onblur = render;
  const clicks = {
    "zoom-in": () => jump(zoomed(0.5)), "zoom-out": () => jump(zoomed(2)),
    "zoom-all": () => jump({ from: null, to: null }), follow: () => jump(atEnd()),
    theme: toggleTheme, detail: toggleDetail, unpick: () => jump({ node: null }),
    keys: () => helpDialog().showModal(), "help-close": () => helpDialog().close(),
  };
  for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
  document.onkeydown = onKey;
}
