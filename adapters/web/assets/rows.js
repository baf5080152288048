// Which lanes are listed, in which groups and in what order.

/** @type {Record<string, (lane: Lane) => string>} */
const groupings = {
  type: (lane) => lane.type || "no type",
  removal: (lane) => (lane.end ? "removed: " + (lane.removal ?? "unknown") : "still there"),
  none: () => "all nodes",
};
const exactGroup = "exact match";
const names = new Intl.Collator("en", { numeric: true });

/** Is 2 for a node of an open finding, 1 for one of a finding that is over, and else 0. @param {Lane} lane */
function gravity(lane) {
  const worst = findingsOf.get(lane.id)?.[0];
  return worst ? 1 + Number(worst.open) : 0;
}

/** @type {Record<string, (a: Lane, b: Lane) => number>} */
const orders = {
  stuck: (a, b) => gravity(b) - gravity(a) || (b.concern ?? 0) - (a.concern ?? 0),
  age: (a, b) => a.id - b.id,
  name: (a, b) => names.compare(a.name, b.name),
};

/** @type {Row[]} */
let rows = [];
let rowsHeight = 0;
const [laneHeight, groupHeight] = [18, 46];

/**
 * A group shows all of its lanes, none, or some: the first few, so that a large group does not bury the next.
 * @type {Map<string, Group["opening"]>}
 */
const openings = new Map();
const [largeGroup, fewLanes] = [100, 6];

/** The name of the group whose heading the keyboard is on. @type {string | null} */
let pickedGroup = null;

const pickedFinding = () => summary.findings.find(({ key }) => key === view.finding);
const pickedJob = () => summary.jobs.find(({ name }) => name === view.job);

function listedLanes() {
  const [found, job] = [pickedFinding(), pickedJob()];
  return matching(picture.lanes, laneWords).filter((lane) =>
    (!view.only || lane.spells.some(([, look]) => picture.looks[look].tone === view.only)) &&
    (!found || findingsOf.get(lane.id)?.includes(found)) && (!job || jobsOf.get(lane.id)?.includes(job)));
}

function arrangeRows() {
  const [listed, isExact] = [listedLanes().sort(orders[view.sort]), exactFinder()];
  // Of the nodes that have had one address, the latest is most likely meant.
  const exact = listed.filter(isExact).sort((a, b) => b.id - a.id);
  const groups = Map.groupBy([...exact, ...listed.filter((lane) => !isExact(lane))],
    (lane) => (isExact(lane) ? exactGroup : groupings[view.group](lane)));
  [rows, rowsHeight] = [[], 0];
  for (const [name, lanes] of groups) {
    const opening = openings.get(name) ?? (lanes.length > largeGroup && groups.size > 1 ? "some" : "all");
    const group = { name, lanes, opening };
    const open = lanes.filter((lane, i) =>
      opening === "all" || (opening === "some" && (i < fewLanes || lane.id === view.node)));
    for (const lane of [undefined, ...open]) {
      rows.push({ group, lane, top: rowsHeight, height: lane ? laneHeight : groupHeight });
      rowsHeight += rows[rows.length - 1].height;
    }
  }
  const all = count(picture.lanes.length, "node");
  byId("shown").textContent = listed.length < picture.lanes.length ? `${number(listed.length)} of ${all}` : all;
  fitLaneSpace();
}

/** @param {Row} row */
function isPicked({ lane, group }) {
  return pickedGroup === null ? lane?.id === view.node : !lane && group.name === pickedGroup;
}

/** @param {Group} group */
function fold(group) {
  if (group.opening === "none") openings.delete(group.name);
  else openings.set(group.name, group.opening === "some" ? "all" : "none");
  pickedGroup = group.name;
  arrangeRows();
  render();
}

/** @param {number} by */
function stepRows(by) {
  const at = rows.findIndex(isPicked);
  const row = rows[at < 0 ? Math.min(1, rows.length - 1) : clamp(at + by, 0, rows.length - 1)];
  if (!row) return;
  pickedGroup = row.lane ? null : row.group.name;
  if (!row.lane) byId("spoken").textContent = plain(`${row.group.name}, ${count(row.group.lanes.length, "node")}`);
  const meant = row.lane && meantMoment(row.lane);
  change({ node: row.lane?.id ?? view.node, ...(meant ? cursorAt(meant) : {}) });
  revealPicked();
}

/** Unfolds the picked lane's group, and clears the filters if they hide it. */
function uncoverPicked() {
  const lane = pickedLane();
  if (!lane) return;
  for (const name of [groupings[view.group](lane), exactGroup]) {
    if (openings.get(name) === "none") openings.delete(name);
  }
  arrangeRows();
  if (!rows.some((row) => row.lane === lane)) change(noFilters);
  revealPicked();
}

/** Returns when a lane showed the finding or the holder that the lanes are narrowed to. @param {Lane} lane */
function meantMoment(lane) {
  return pickedFinding()?.sightings.find(({ node }) => node === lane.id)?.at ?? foundMoment(lane);
}

/** Returns the moment that a click on a lane's name goes to. @param {Lane} lane */
function momentFor(lane) {
  const meant = meantMoment(lane) ?? (lookAt(lane, cursor()) && cursor());
  if (meant) return meant;
  const seen = findingsOf.get(lane.id)?.[0].sightings.find(({ node }) => node === lane.id);
  const lengths = lane.spells.map(([from], i) => spellEnd(lane, i) - from);
  const longest = lengths.indexOf(Math.max(...lengths));
  return seen?.at ?? middleOf(lane.spells[longest][0], spellEnd(lane, longest));
}
