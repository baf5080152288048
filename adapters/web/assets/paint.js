// Colours, patterns and the time scale that the chart and the lanes share.

// Each tone has a pattern of its own, so that none is told by hue alone. Concern weighs its time for "stuck first".
const tones = {
  leftover: { label: "held by ended job", concern: 8, strokes: "M0 0L8 8M8 0L0 8" },
  trouble: { label: "in trouble", concern: 8, strokes: "M0 0L8 8M4 -4L12 4M-4 4L4 12" },
  starting: { label: "starting", concern: 1, strokes: "M8 0L0 8" },
  held: { label: "held", concern: 0.5, strokes: "M4.5 0V8" },
  idle: { label: "idle", concern: 0.5, strokes: "M3 4.5h1.5" },
  leaving: { label: "leaving", concern: 1, strokes: "M0 2.5H8M0 6.5H8" },
  busy: { label: "busy", concern: 0, strokes: "" },
  fixed: { label: "head, unmanaged", concern: 0, strokes: "M0 4.5h4" },
};
const markSigns = { launch: "▲", failure: "✖", change: "◆" };
const font = "11px system-ui, sans-serif";
const colours = {};
const fills = {};

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const style = getComputedStyle(document.documentElement);
  for (const name of ["page", "panel", "line", "ink", "soft", "accent", "picked", "hatch", "demand", "failure", ...Object.keys(tones)]) {
    colours[name] = style.getPropertyValue("--" + name).trim();
  }
  for (const [name, tone] of Object.entries(tones)) {
    const pen = new OffscreenCanvas(16, 16).getContext("2d");
    pen.scale(2, 2);
    box(pen, colours[name], 0, 0, 8, 8);
    pen.strokeStyle = colours.hatch;
    pen.stroke(new Path2D(tone.strokes));
    fills[name] = pen.createPattern(pen.canvas, "repeat");
    fills[name].setTransform(new DOMMatrix().scale(0.5));
  }
}

// penOf clears a canvas, and fits it to its size on the screen.
function penOf(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = font;
  pen.textBaseline = "middle";
  return pen;
}

function box(pen, fill, x, y, width, height) {
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
}

function write(pen, colour, text, x, y, align = "left", room = Infinity) {
  text = plain(text.slice(0, 300));
  for (let keep = text.length; keep > 0 && pen.measureText(text).width > room; keep = Math.floor(keep * 0.9)) {
    text = text.slice(0, keep - 1) + "…";
  }
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

function timeScale() {
  const width = byId("lanes").clientWidth;
  const [left, right, from, to] = [Math.min(190, Math.round(width * 0.3)), width - 12, windowStart(), windowEnd()];
  return {
    left, right, from, to, width,
    x: (time) => left + clamp((time - from) / (to - from), 0, 1) * (right - left),
    time: (x) => Math.round(from + clamp((x - left) / (right - left), 0, 1) * (to - from)),
    shows: (time) => time >= from && time <= to,
  };
}

function timeTicks({ from, to, left, right }) {
  const least = ((to - from) * 85) / Math.max(1, right - left) / 1000;
  const steps = [1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step = 1000 * (steps.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400);
  const offset = zoneAt(from).offset * 1000;
  const ticks = [];
  for (let at = Math.ceil((from + offset) / step) * step - offset; at <= to; at += step) {
    const dated = step >= 86400e3 || clock(at) === "00:00:00";
    ticks.push({ at, label: dated ? day(at) : clock(at).slice(0, step < 60e3 ? 8 : 5) });
  }
  return ticks;
}

// paintBlind veils the stretches of which the log says nothing.
function paintBlind(pen, scale, top, height, label) {
  for (const [from, to] of picture.blind) {
    const [x, width] = [scale.x(from), scale.x(to) - scale.x(from)];
    box(pen, colours.panel + "cc", x, top, width, height);
    if (label && width > 90) write(pen, colours.soft, label, x + width / 2, top + height / 2, "center");
  }
}

function paintCursor(pen, scale, height) {
  if (scale.shows(cursor())) box(pen, colours.ink, Math.round(scale.x(cursor())) - 1, 0, 1.5, height);
}
