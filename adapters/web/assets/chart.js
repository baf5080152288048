// The chart of one resource, the marks under it and the time axis.

// Index is a level's place in a point.
const levels = [
  { name: "use", label: "in use", index: 2 },
  { name: "capacity", label: "capacity", index: 1, colour: "ink", dash: [] },
  { name: "demand", label: "demand", index: 3, colour: "demand", dash: [5, 3] },
  { name: "requested", label: "requested", index: 4, colour: "soft", dash: [2, 3] },
];
const markRows = [
  { kind: "launch", label: "launches", colour: "accent" },
  { kind: "failure", label: "failures", colour: "failure" },
  { kind: "change", label: "config, operator", colour: "ink" },
];
const axisHeight = 24;
const markHeight = 14;

// brush is the pair of x between which the mouse is being dragged, or null.
let brush = null;

const shownSeries = () => [view.resource, "CPU"].map((name) => picture.series.find((each) => each.name === name)).find(Boolean) ?? picture.series[0];
const levelsOf = (series) => levels.filter(({ name, index }) => name !== "requested" || series.points.some((point) => point[index] > 0));
const pointIndex = (series, time) => lastBefore(series.points, time, (point) => point[0]);
const marksTop = () => byId("chart").clientHeight - axisHeight - markRows.length * markHeight;

function drawChart(scale) {
  const canvas = byId("chart");
  const pen = penOf(canvas);
  const [bottom, axis] = [marksTop() - 5, canvas.clientHeight - axisHeight];
  const cursorX = scale.shows(cursor()) ? scale.x(cursor()) : -Infinity;
  const width = pen.measureText(moment(cursor())).width + 14;
  const flagX = Math.min(cursorX, scale.width - width / 2);
  for (const { at, label } of timeTicks(scale)) {
    box(pen, colours.line, Math.round(scale.x(at)), 12, 1, axis - 10);
    if (Math.abs(scale.x(at) - flagX) > width / 2 + 40) write(pen, colours.soft, label, scale.x(at), axis + 13, scale.x(at) > scale.right - 20 ? "right" : "center");
  }
  if (shownSeries()) drawSeries(pen, scale, shownSeries(), bottom);
  else write(pen, colours.soft, "No resources have been seen yet.", scale.left + 12, bottom / 2);
  paintBlind(pen, scale, 12, bottom - 12, "nothing logged");
  drawMarks(pen, scale);
  if (brush) box(pen, colours.accent + "33", brush[0], 0, brush[1] - brush[0], axis);
  paintCursor(pen, scale, axis + 4);
  box(pen, colours.ink, flagX - width / 2, axis + 4, width, 18);
  write(pen, colours.page, moment(cursor()), flagX, axis + 13.5, "center");
  write(pen, colours.soft, `${day(scale.from)} ${zoneAt(scale.from).name}`, 16, axis + 13);
}

function drawSeries(pen, scale, series, bottom) {
  const points = series.points.slice(Math.max(0, pointIndex(series, scale.from)), pointIndex(series, scale.to) + 1);
  const peak = points.reduce((most, point) => Math.max(most, ...point.slice(1)), 0) || 1;
  const [unit] = unitOf(series.name, peak);
  const rough = peak / unit / 4;
  const step = unit * [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const lines = Math.ceil(peak / step);
  const y = (value) => bottom - (value / (lines * step)) * (bottom - 14);
  for (let line = 0; line <= lines; line++) {
    box(pen, colours.line, scale.left, Math.round(y(line * step)), scale.right - scale.left, 1);
    write(pen, colours.soft, amount(series.name, line * step), scale.left - 10, y(line * step) - (line ? 0 : 3), "right");
  }
  const outline = (index) => {
    const path = new Path2D();
    points.forEach((point, i) => {
      path.lineTo(scale.x(point[0]), y(point[index]));
      path.lineTo(scale.x(points[i + 1]?.[0] ?? picture.end), y(point[index]));
    });
    return path;
  };
  for (const [index, fill] of [[3, colours.demand + "22"], [2, colours.busy]]) {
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

function drawMarks(pen, scale) {
  markRows.forEach(({ kind, label, colour }, row) => {
    const y = marksTop() + (row + 0.5) * markHeight;
    write(pen, colours.soft, label, scale.left - 10, y, "right");
    let last = -Infinity;
    for (const mark of picture.marks) {
      if (mark.kind !== kind || !scale.shows(mark.at) || scale.x(mark.at) - last < 4) continue;
      last = scale.x(mark.at);
      write(pen, colours[colour], markSigns[kind], last, y, "center");
    }
  });
}

function marksNear(x, y) {
  const [scale, kind] = [timeScale(), markRows[Math.floor((y - marksTop()) / markHeight)]?.kind];
  return picture.marks.filter((mark) => mark.kind === kind && scale.shows(mark.at) && Math.abs(scale.x(mark.at) - x) < 7);
}

function showLevels() {
  const series = shownSeries();
  const point = series?.points[pointIndex(series, cursor())];
  const parts = (series ? levelsOf(series) : []).map(({ name, label, index }) =>
    element("span", "", element("i", "key " + name), label + " ", element("b", "", amount(series.name, point?.[index] ?? 0))));
  byId("levels").replaceChildren(...parts);
  Object.assign(byId("chart"), {
    ariaValueMin: picture.start, ariaValueMax: picture.end, ariaValueNow: cursor(),
    ariaValueText: [moment(cursor()), ...parts.map((part) => part.textContent)].join(", "),
  });
}
