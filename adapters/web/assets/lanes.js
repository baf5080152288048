// The lanes. Only the rows in sight are drawn, so their number does not matter.

function fitLaneSpace() {
  byId("lane-space").style.height = Math.max(0, rowsHeight + 6 - byId("lanes").clientHeight) + "px";
}

/** @type {(y: number) => number} */
const rowIndexAt = (y) => lastBefore(rows, y + byId("lanes").scrollTop, (row) => row.top);
/** @type {(y: number) => Row | undefined} */
const rowAt = (y) => (y + byId("lanes").scrollTop < rowsHeight ? rows[rowIndexAt(y)] : undefined);

function revealPicked() {
  const [row, list] = [rows.find(isPicked), byId("lanes")];
  if (!row) return;
  list.scrollTop = clamp(list.scrollTop, row.top + row.height + laneHeight - list.clientHeight, row.top - groupHeight);
}

/** @param {Scale} scale */
function drawLanes(scale) {
  fitLaneSpace();
  const pen = penOf(canvasOf("lane-canvas"));
  const { scrollTop, clientHeight } = byId("lanes");
  if (!rows.length) {
    const where = picture === whole ? "" : " in this part of the history";
    const text = picture.lanes.length ? `No node matches${where}. Esc clears the filters.` : "No node was there.";
    return write(pen, colours.soft, text, scale.width / 2, 40, "center");
  }
  for (const { at } of timeTicks(scale)) box(pen, colours.line + "88", Math.round(scale.x(at)), 0, 1, clientHeight);
  const inSight = rows.slice(Math.max(0, rowIndexAt(0)), rowIndexAt(clientHeight) + 1);
  const blinds = blindsIn(scale);
  for (const row of inSight) {
    const y = row.top - scrollTop;
    if (!row.lane) box(pen, colours.panel, 0, y, scale.width, row.height - 2);
    if (isPicked(row)) box(pen, colours.picked, 0, y, scale.width, row.height);
    if (isPicked(row)) box(pen, colours.accent, 0, y, 4, row.height);
    if (row.lane) drawLane(pen, scale, row.lane, y, blinds);
    else drawCensus(pen, scale, row.group, y);
  }
  paintDoubt(pen, scale, 0, clientHeight, { cover: 0.85 });
  for (const { group, top } of inSight.filter((row) => !row.lane)) drawHeading(pen, scale, group, top - scrollTop);
  paintCursor(pen, scale, clientHeight);
}

/** @param {Look} look */
function describeLook({ state, reason, tone }) {
  if (tone === "leftover") return `${reason}: ${tones.leftover.label}`;
  if (tone === "idle") return tone;
  if (reason === "starting" || !reason) return state;
  return state === "running" || state === reason ? reason : `${state}: ${reason}`;
}

/** @param {Pen} pen @param {Scale} scale @param {Lane} lane @param {number} y @param {Period[]} blinds */
function drawLane(pen, scale, lane, y, blinds) {
  const middle = y + laneHeight / 2 + 0.5;
  if (gravity(lane)) write(pen, gravity(lane) > 1 ? colours.failure : colours.soft, "!", 19, middle, "center");
  write(pen, lookAt(lane, cursor()) ? colours.ink : colours.soft, fitted(pen, lane.name, scale.left - 32), 28, middle);
  let last = { x: -Infinity, width: 0 };
  lane.spells.forEach(([from, index], i) => {
    const to = spellEnd(lane, i);
    if (to < scale.from || from > scale.to) return;
    const [look, x, width] = [picture.looks[index], scale.x(from), scale.x(to) - scale.x(from)];
    // Of the spells that share a pixel, a brief one does not cover a longer one.
    if (x < last.x + 1.5 && width < last.width) return;
    last = { x, width };
    const fill = (width < 4 ? colours : fills)[look.tone];
    box(pen, fill, x, y + 2, Math.max(1.5, width > 4 ? width - 1 : width), laneHeight - 3);
    if (width < 30) return;
    // How long it lasted is not known if some of it was not seen.
    const blind = blinds.find((each) => each.to > from && each.from < to && isLong(each));
    const room = (blind ? scale.x(blind.from) - x : width) - 14;
    const texts = [...(blind ? [] : [`${describeLook(look)} · ${span(to - from)}`]), describeLook(look)];
    const label = texts.find((text) => pen.measureText(text).width < room);
    if (!label) return;
    box(pen, colours[look.tone], x + 3, y + 2, pen.measureText(label).width + 6, laneHeight - 3);
    write(pen, colours.ink, label, x + 6, middle);
  });
  if (lane.removal && lane.end && scale.shows(lane.end)) {
    const [x, label] = [scale.x(lane.end) + 5, "removed: " + lane.removal];
    if (x + pen.measureText(label).width < scale.right) write(pen, colours.soft, label, x, middle);
  }
}

/** @param {Pen} pen @param {Scale} scale @param {Group} group @param {number} y */
function drawHeading(pen, scale, { name, lanes, opening }, y) {
  write(pen, colours.soft, opening === "all" ? "▾" : "▸", 16, y + 11);
  if (opening === "some") write(pen, colours.accent, `show all ${number(lanes.length)}`, 28, y + 27);
  else write(pen, colours.soft, count(lanes.length, "node"), 28, y + 27);
  pen.font = "600 " + font;
  write(pen, colours.ink, fitted(pen, name, scale.right - 28), 28, y + 11);
  pen.font = font;
}

/** A turn is one number, so that it sorts fast: its time, whether a node enters its tone or leaves it, and the tone. */
const [turnsPerTime, entering] = [32, 16];

/** Returns the turns of a group's nodes in order. @param {Group} group */
function turnsOf(group) {
  if (group.turns) return group.turns;
  /** @type {number[]} */
  const turns = [];
  const toneOf = picture.looks.map((look) => toneNames.indexOf(look.tone));
  for (const lane of group.lanes) {
    lane.spells.forEach(([from, look], i) => {
      const to = lane.spells[i + 1]?.[0] ?? lane.end ?? Infinity;
      if (to > from) turns.push(from * turnsPerTime + entering + toneOf[look], to * turnsPerTime + toneOf[look]);
    });
  }
  group.turns = Float64Array.from(turns).sort();
  return group.turns;
}

/**
 * Counts a group's nodes by tone for each pixel: at its fullest moment, and with every tone that showed in it.
 * @param {Group} group @param {Scale} scale
 */
function censusOf(group, scale) {
  const [turns, width, now] = [turnsOf(group), scale.right - scale.left, toneNames.map(() => 0)];
  let [next, total] = [0, 0];
  const nextTime = () => Math.floor(turns[next] / turnsPerTime);
  /** Applies the turns of one moment. */
  const advance = () => {
    for (const time = nextTime(); nextTime() === time; next++) {
      const by = turns[next] % turnsPerTime >= entering ? 1 : -1;
      now[turns[next] % entering] += by;
      total += by;
    }
  };
  while (nextTime() <= scale.from) advance();
  return Array.from({ length: width }, (_, x) => {
    const until = scale.from + ((x + 1) * (scale.to - scale.from)) / width;
    if (x > 0 && until > whole.end + 1) return now.map(() => 0);
    const seen = now.map((nodes) => Math.min(1, nodes));
    let [fullest, most] = [[...now], total];
    while (nextTime() < until) {
      advance();
      now.forEach((nodes, tone) => (seen[tone] ||= Math.min(1, nodes)));
      if (total > most) [fullest, most] = [[...now], total];
    }
    return fullest.map((nodes, tone) => Math.max(nodes, seen[tone] / 1000));
  });
}

/**
 * Stacks up all of a group's nodes. One node among thousands still gets two pixels.
 * @param {Pen} pen @param {Scale} scale @param {Group} group @param {number} y
 */
function drawCensus(pen, scale, group, y) {
  const columns = censusOf(group, scale);
  const peak = Math.max(1, ...columns.map(sum));
  for (let x = 0, next = 1; x < columns.length; x = next++) {
    while (columns[next]?.every((nodes, tone) => nodes === columns[x][tone])) next++;
    let top = y + groupHeight - 4;
    for (let tone = toneNames.length - 1; tone >= 0; tone--) {
      if (!columns[x][tone]) continue;
      const height = Math.max(2, (columns[x][tone] / peak) * (groupHeight - 26));
      top -= height;
      box(pen, (next - x < 4 ? colours : fills)[toneNames[tone]], scale.left + x, top, next - x, height);
    }
  }
}

/** The legend is also the count of nodes at the cursor, and a filter. */
function showTones() {
  const at = cursor();
  const counts = Object.fromEntries(toneNames.map((tone) => [tone, 0]));
  for (const lane of picture.lanes) {
    const look = lookAt(lane, at);
    if (look) counts[look.tone]++;
  }
  for (const button of byId("tones").querySelectorAll("button")) {
    const [tone, sample, figure] = [button.value, button.querySelector("canvas"), button.querySelector("b")];
    button.hidden = view.only !== tone && !picture.looks.some((look) => look.tone === tone);
    button.ariaPressed = String(view.only === tone);
    figure?.replaceChildren(blindAt(at) ? "?" : number(counts[tone]));
    if (sample) box(penOf(sample), fills[tone], 0, 0, 18, 13);
  }
}

function makeTones() {
  for (const tone of toneNames) {
    byId("tones").append(Object.assign(element("button", "", element("canvas"), tones[tone].label, element("b")), {
      value: tone, title: "Nodes at the cursor. Press to list only those that were ever so.",
      onclick: () => jump({ only: view.only === tone ? "" : tone }),
    }));
  }
}

/** Says which finding or job the lanes are narrowed to. */
const showNarrowing = whenChanged(() => {
  const [found, job] = [pickedFinding(), pickedJob()];
  byId("narrowing").hidden = !found && !job;
  fill("narrowing", [
    element("span", "", found ? `Only the nodes of: ${found.summary}` : `Only the nodes of job ${job?.name}`),
    link("Show all nodes", () => visit({ finding: "", job: "" })),
  ]);
});
