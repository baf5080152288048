// The chart of one resource, the waits and marks under it, and the time axis.

/** The lines of the chart. index is a level's position in a point. */
const levels = [
  { name: "use", label: "in use", index: 2, colour: "", dash: [] },
  { name: "capacity", label: "capacity", index: 1, colour: "ink", dash: [] },
  { name: "demand", label: "demand", index: 3, colour: "demand", dash: [5, 3] },
  { name: "requested", label: "requested", index: 4, colour: "soft", dash: [2, 3] },
];
/** The first row under the chart has the waits. */
const markRows = [
  { kinds: [""], label: "work waits" },
  { kinds: ["launch"], label: "launches" },
  { kinds: ["failure"], label: "failures" },
  { kinds: ["change", "jump"], label: "changes" },
];
const markColours = { launch: "accent", failure: "failure", change: "ink", jump: "failure" };
const axisHeight = 24;
const markHeight = 14;

/** @returns {Series | undefined} */
function shownSeries() {
  const named = [view.resource, summary.dearest].map((name) => picture.series.find((each) => each.name === name));
  return named.find(Boolean) ?? picture.series[0];
}

/**
 * Returns the resource that shows best what some nodes were for or, without any, the one that a sentence asks for.
 * @param {number[]} nodes @param {string} text
 */
function resourceFor(nodes, text) {
  const type = whole.lanes.find(({ id }) => id === nodes[0])?.type ?? "";
  const named = whole.series.map(({ name }) => name).filter((name) => text.includes(`{${name}: `));
  return (Object.hasOwn(summary.leading, type) ? summary.leading[type] : named[0]) ?? view.resource;
}

/** @param {Series} series */
function levelsOf(series) {
  return levels.filter(({ name, index }) => name !== "requested" || series.points.some((point) => point[index] > 0));
}

/** @type {(series: Series, time: Time) => number} */
const pointIndex = (series, time) => lastBefore(series.points, time, (point) => point[0]);
const marksTop = () => byId("chart").clientHeight - axisHeight - markRows.length * markHeight;

/** @param {Scale} scale */
function drawChart(scale) {
  const [pen, series] = [penOf(canvasOf("chart")), shownSeries()];
  const [bottom, axis] = [marksTop() - 5, byId("chart").clientHeight - axisHeight];
  drawWaits(pen, scale, bottom);
  if (series) drawSeries(pen, scale, series, bottom);
  else write(pen, colours.soft, "No resources have been seen yet.", scale.left + 12, bottom / 2);
  paintDoubt(pen, scale, 6, bottom - 4, { label: "not known" });
  drawMarks(pen, scale);
  paintCursor(pen, scale, axis + 4);
  for (const { text, x } of axisLabels(pen, scale)) write(pen, colours.soft, text, x, axis + 13);
}

/** Returns the date and the ticks' labels, as far as there is room for each. @param {Pen} pen @param {Scale} scale */
function axisLabels(pen, scale) {
  const dated = [`${dateOf(scale.from)} ${clockAt(scale.from).zone}`, dateOf(scale.from)];
  const date = dated.find((text) => pen.measureText(text).width + 36 < scale.left) ?? dated[1];
  const labels = [{ text: date, x: printing ? 0 : 16, width: pen.measureText(date).width }];
  for (const { at, label } of timeTicks(scale)) {
    const [width, last] = [pen.measureText(label).width, labels[labels.length - 1]];
    const x = Math.min(scale.x(at) - width / 2, scale.width - width);
    if (x > last.x + last.width + 8) labels.push({ text: label, x, width });
  }
  return labels;
}

/** @param {Pen} pen @param {Scale} scale @param {Series} series @param {number} bottom */
function drawSeries(pen, scale, series, bottom) {
  const points = series.points.slice(Math.max(0, pointIndex(series, scale.from)), pointIndex(series, scale.to) + 1);
  const peak = points.reduce((most, point) => Math.max(most, ...point.slice(1)), 0) || 1;
  const y = paintGrid(pen, scale, {
    peak, bottom, lines: clamp(peak, 1, 3), unit: unitOf(series.name, peak)[0],
    label: (value) => amount(series.name, value),
  });
  /** @param {number} index */
  const outline = (index) => {
    const path = new Path2D();
    points.forEach((point, i) => {
      path.lineTo(scale.x(point[0]), y(point[index]));
      path.lineTo(scale.x(points[i + 1]?.[0] ?? picture.end), y(point[index]));
    });
    return path;
  };
  for (const { index, fill } of [{ index: 3, fill: colours.demand + "22" }, { index: 2, fill: colours.busy }]) {
    const area = outline(index);
    area.lineTo(scale.x(picture.end), bottom);
    area.lineTo(scale.x(points[0]?.[0] ?? scale.to), bottom);
    pen.fillStyle = fill;
    pen.fill(area);
  }
  pen.lineWidth = 1.5;
  for (const level of levelsOf(series).filter((each) => each.colour)) {
    pen.strokeStyle = colours[level.colour];
    pen.setLineDash(level.dash);
    pen.stroke(outline(level.index));
  }
}

/** The shortest wait still gets three pixels. @param {Pen} pen @param {Scale} scale @param {number} bottom */
function drawWaits(pen, scale, bottom) {
  const [bands, shades] = [new Path2D(), new Path2D()];
  for (const wait of picture.waits.filter(({ from, to }) => to >= scale.from && from <= scale.to)) {
    const [x, width] = [scale.x(wait.from), scale.x(wait.to) - scale.x(wait.from)];
    bands.rect(x, marksTop() + 3, Math.max(3, width), markHeight - 6);
    shades.rect(x, 10, width, bottom - 10);
  }
  pen.fillStyle = colours.demand;
  pen.fill(bands);
  pen.fillStyle = colours.demand + "12";
  pen.fill(shades);
}

/** @param {Pen} pen @param {Scale} scale */
function drawMarks(pen, scale) {
  markRows.forEach(({ kinds, label }, row) => {
    const y = marksTop() + (row + 0.5) * markHeight;
    write(pen, colours.soft, label, scale.left - 10, y, "right");
    let last = -Infinity;
    for (const { kind, at } of picture.marks) {
      if (!kinds.includes(kind) || !scale.shows(at) || (scale.x(at) - last < 4 && kind !== "jump")) continue;
      last = scale.x(at);
      write(pen, colours[markColours[kind]], markSigns[kind], last, y, "center");
    }
  });
}

/** Returns the marks and the waits under a point of the chart. @param {number} x @param {number} y */
function under(x, y) {
  const [scale, row] = [timeScale(), Math.floor((y - marksTop()) / markHeight)];
  /** @type {(from: Time, to: Time) => boolean} */
  const near = (from, to) => to >= scale.from && from <= scale.to && scale.x(from) - 7 < x && x < scale.x(to) + 7;
  return {
    marks: picture.marks.filter(({ kind, at }) => markRows[row]?.kinds.includes(kind) && near(at, at)),
    waits: picture.waits.filter(({ from, to }) => row === 0 && near(from, to)),
  };
}

function showLevels() {
  const series = shownSeries();
  const point = series?.points[pointIndex(series, cursor())];
  const parts = !series ? [] : levelsOf(series).map(({ name, label, index }) => element("span", "",
    element("i", "key " + name), label + (series.grain && !blindAt(cursor()) ? " up to " : " "),
    !blindAt(cursor()) && element("b", "", amount(series.name, point?.[index] ?? 0))));
  if (blindAt(cursor())) parts.push(element("span", "", element("b", "", "not known")));
  else if (series?.grain) parts.push(element("span", "soft", `peaks of each ${span(series.grain)}`));
  fill("levels", parts);
  Object.assign(byId("chart"), {
    ariaValueMin: whole.start, ariaValueMax: whole.end, ariaValueNow: cursor(),
    ariaValueText: [moment(cursor()), ...parts.map((part) => part.textContent)].join(", "),
  });
}
