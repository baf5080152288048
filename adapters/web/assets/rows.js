// Which lanes are listed, in which groups and in what order.

const groupings = {
  type: (lane) => lane.type || "no type",
  removal: (lane) => (lane.end ? "removed: " + (lane.removal ?? "unknown") : "still there"),
  none: () => "all nodes",
};
const names = new Intl.Collator("en", { numeric: true });
const orders = {
  stuck: (a, b) => b.concern - a.concern,
  age: (a, b) => a.id - b.id,
  name: (a, b) => names.compare(a.name, b.name),
};

// A row is {group} or {group, lane}.
let rows = [];

// A group shows "all" of its lanes, "none", or "some": the first few, so that a large group does not bury the next.
const openings = new Map();
const [largeGroup, fewLanes] = [100, 6];

// pickedGroup is the name of the group whose heading the keyboard is on, or null.
let pickedGroup = null;

// Concern counts whole ten seconds, so that lanes which differ by a hair keep their order.
function concernOf(lane) {
  const weighed = lane.spells.reduce((sum, [from, look], i) => sum + (spellEnd(lane, i) - from) * tones[picture.looks[look].tone].concern, 0);
  return Math.round(weighed / 10e3);
}

function matches(lane, words) {
  const looks = () => lane.spells.map((spell) => picture.looks[spell[1]]);
  if (view.only && !looks().some((look) => look.tone === view.only)) return false;
  if (!words.length) return true;
  lane.text ??= [lane.name, lane.ip, lane.type, lane.removal, "node-" + lane.id, ...new Set(looks().flatMap((look) => [look.state, look.reason]))].join(" ").toLowerCase();
  return words.every((word) => lane.text.includes(word));
}

function arrangeRows() {
  const words = view.find.toLowerCase().split(/\s+/).filter(Boolean);
  const listed = picture.lanes.filter((lane) => matches(lane, words)).sort(orders[view.sort]);
  rows = [];
  const groups = Map.groupBy(listed, groupings[view.group]);
  for (const [name, lanes] of groups) {
    const opening = openings.get(name) ?? (lanes.length > largeGroup && groups.size > 1 ? "some" : "all");
    const group = { name, lanes, opening };
    rows.push({ group });
    lanes.forEach((lane, i) => {
      if (opening === "all" || (opening === "some" && (i < fewLanes || lane.id === view.node))) rows.push({ group, lane });
    });
  }
  const all = count(picture.lanes.length, "node");
  byId("shown").textContent = listed.length < picture.lanes.length ? `${number(listed.length)} of ${all}` : all;
  layOutRows();
}

const isPicked = (row) => (pickedGroup === null ? row.lane?.id === view.node : !row.lane && row.group.name === pickedGroup);

function fold(group) {
  if (group.opening === "none") openings.delete(group.name);
  else openings.set(group.name, group.opening === "some" ? "all" : "none");
  pickedGroup = group.name;
  arrangeRows();
  render();
}

function stepRows(by) {
  const at = rows.findIndex(isPicked);
  const row = rows[at < 0 ? Math.min(1, rows.length - 1) : clamp(at + by, 0, rows.length - 1)];
  if (!row) return;
  pickedGroup = row.lane ? null : row.group.name;
  if (!row.lane) byId("spoken").textContent = `${row.group.name}, ${count(row.group.lanes.length, "node")}`;
  change(row.lane ? { node: row.lane.id } : {});
  revealPicked();
}

// goTo picks a lane, and lifts whatever hides it.
function goTo(lane, time) {
  pickedGroup = null;
  view.node = lane.id;
  const name = groupings[view.group](lane);
  if (openings.get(name) === "none") openings.delete(name);
  arrangeRows();
  moveCursor(time, rows.some((row) => row.lane === lane) ? {} : { find: "", only: "" });
  revealPicked();
}

// worstMoment is the middle of the spell that weighs most towards "stuck first".
function worstMoment(lane) {
  const weigh = (i) => (spellEnd(lane, i) - lane.spells[i][0]) * (0.01 + tones[picture.looks[lane.spells[i][1]].tone].concern);
  const worst = lane.spells.reduce((best, _, i) => (weigh(i) > weigh(best) ? i : best), 0);
  return (lane.spells[worst][0] + spellEnd(lane, worst)) / 2;
}
