// The lanes. Only the rows in sight are drawn, so their number does not matter.

const laneHeight = 18;
const groupHeight = 38;
let rowsHeight = 0;

function layOutRows() {
  rowsHeight = 0;
  for (const row of rows) {
    Object.assign(row, { top: rowsHeight, height: row.lane ? laneHeight : groupHeight });
    rowsHeight += row.height;
  }
  fitLaneSpace();
}

function fitLaneSpace() {
  byId("lane-space").style.height = Math.max(0, rowsHeight + 6 - byId("lanes").clientHeight) + "px";
}

const rowIndexAt = (y) => lastBefore(rows, y + byId("lanes").scrollTop, (row) => row.top);
const rowAt = (y) => (y + byId("lanes").scrollTop < rowsHeight ? rows[rowIndexAt(y)] : undefined);

function revealPicked() {
  const [row, list] = [rows.find(isPicked), byId("lanes")];
  if (row) list.scrollTop = clamp(list.scrollTop, row.top + row.height + laneHeight - list.clientHeight, row.top - groupHeight);
}

function drawLanes(scale) {
  fitLaneSpace();
  const pen = penOf(byId("lane-canvas"));
  const { scrollTop, clientHeight } = byId("lanes");
  if (!rows.length) {
    const text = picture.lanes.length ? "No node matches. Esc clears the filters." : "No node was there in this stretch of history.";
    return write(pen, colours.soft, text, scale.width / 2, 40, "center");
  }
  for (const { at } of timeTicks(scale)) box(pen, colours.line + "88", Math.round(scale.x(at)), 0, 1, clientHeight);
  for (const row of rows.slice(Math.max(0, rowIndexAt(0)), rowIndexAt(clientHeight) + 1)) {
    const y = row.top - scrollTop;
    if (isPicked(row) || !row.lane) box(pen, isPicked(row) ? colours.picked : colours.panel, 0, y, scale.width, row.height - (row.lane ? 0 : 2));
    if (isPicked(row)) box(pen, colours.accent, 0, y, 4, row.height);
    if (row.lane) drawLane(pen, scale, row.lane, y);
    else drawGroup(pen, scale, row.group, y);
  }
  paintBlind(pen, scale, 0, clientHeight);
  paintCursor(pen, scale, clientHeight);
}

function describeLook({ state, reason, tone }) {
  if (tone === "leftover") return `${reason}: ${tones.leftover.label}`;
  if (tone === "idle") return tone;
  if (reason === "starting" || !reason) return state;
  return state === "running" || state === reason ? reason : `${state}: ${reason}`;
}

function drawLane(pen, scale, lane, y) {
  const middle = y + laneHeight / 2 + 0.5;
  write(pen, lookAt(lane, cursor()) ? colours.ink : colours.soft, lane.name, 28, middle, "left", scale.left - 34);
  lane.spells.forEach(([from, index], i) => {
    const to = spellEnd(lane, i);
    if (to < scale.from || from > scale.to) return;
    const [look, x, width] = [picture.looks[index], scale.x(from), scale.x(to) - scale.x(from)];
    box(pen, (width < 4 ? colours : fills)[look.tone], x, y + 2, Math.max(1.5, width - (width > 4 ? 1 : 0)), laneHeight - 3);
    if (width < 30) return;
    const label = [`${describeLook(look)} · ${span(to - from)}`, describeLook(look)].find((text) => pen.measureText(text).width + 14 < width);
    if (!label) return;
    box(pen, colours[look.tone], x + 3, y + 2, pen.measureText(label).width + 6, laneHeight - 3);
    write(pen, colours.ink, label, x + 6, middle);
  });
  if (lane.removal && scale.shows(lane.end)) {
    const [x, label] = [scale.x(lane.end) + 5, "removed: " + lane.removal];
    if (x + pen.measureText(label).width < scale.right) write(pen, colours.soft, label, x, middle);
  }
}

// censusOf counts a group's nodes by tone at each pixel, as the changes from one pixel to the next.
function censusOf(group, scale) {
  const key = [scale.from, scale.to, scale.width].join();
  if (group.census?.key === key) return group.census;
  const columns = Math.max(1, scale.right - scale.left);
  const counts = Object.fromEntries(Object.keys(tones).map((tone) => [tone, new Int32Array(columns + 1)]));
  const column = (time) => Math.round(scale.x(time)) - scale.left;
  for (const lane of group.lanes) {
    lane.spells.forEach(([from, look], i) => {
      const row = counts[picture.looks[look].tone];
      row[column(from)]++;
      row[column(spellEnd(lane, i))]--;
    });
  }
  let peak = 1;
  for (let x = 0; x < columns; x++) {
    peak = Math.max(peak, Object.values(counts).reduce((sum, row) => sum + (row[x] += row[x - 1] ?? 0), 0));
  }
  return (group.census = { key, columns, counts, peak });
}

// A group's heading stacks up all of its nodes. One node among thousands still gets two pixels.
function drawGroup(pen, scale, group, y) {
  write(pen, colours.soft, group.opening === "all" ? "▾" : "▸", 16, y + 12);
  if (group.opening === "some") write(pen, colours.accent, `show all ${count(group.lanes.length, "node")}`, 28, y + 26);
  else write(pen, colours.soft, count(group.lanes.length, "node"), 28, y + 26);
  pen.font = "600 " + font;
  write(pen, colours.ink, group.name, 28, y + 12, "left", scale.left - 34);
  pen.font = font;
  const { columns, counts, peak } = censusOf(group, scale);
  const stack = Object.entries(counts).reverse();
  for (let x = 0, next = 1; x < columns; x = next++) {
    while (next < columns && stack.every(([, row]) => row[next] === row[x])) next++;
    let top = y + groupHeight - 4;
    for (const [tone, row] of stack.filter(([, each]) => each[x] > 0)) {
      const height = Math.max(2, (row[x] / peak) * (groupHeight - 12));
      box(pen, fills[tone], scale.left + x, (top -= height), next - x, height);
    }
  }
}

// showTones is the legend, the count of nodes at the cursor and the filter, all in one.
function showTones() {
  const [counts, at] = [{}, cursor()];
  for (const lane of picture.lanes) {
    const tone = lookAt(lane, at)?.tone;
    counts[tone] = (counts[tone] ?? 0) + 1;
  }
  for (const button of byId("tones").children) {
    const { tone } = button.dataset;
    button.hidden = view.only !== tone && !picture.looks.some((look) => look.tone === tone);
    button.ariaPressed = view.only === tone;
    button.lastChild.textContent = number(counts[tone] ?? 0);
    box(penOf(button.firstChild), fills[tone], 0, 0, 18, 13);
  }
}
