// Colours, patterns and the time scale that the charts and the lanes share.

/** Each tone has a pattern of its own, so that colour alone is never needed to tell them apart. */
const tones = {
  leftover: { label: "held by ended job", strokes: "M0 0L8 8M8 0L0 8" },
  trouble: { label: "in trouble", strokes: "M0 0L8 8M4 -4L12 4M-4 4L4 12" },
  starting: { label: "starting", strokes: "M8 0L0 8" },
  closed: { label: "closed to new work", strokes: "M4.5 0V8M0 4.5H8" },
  held: { label: "held", strokes: "M4.5 0V8" },
  idle: { label: "idle", strokes: "M3 4.5h1.5" },
  leaving: { label: "leaving", strokes: "M0 2.5H8M0 6.5H8" },
  busy: { label: "busy", strokes: "" },
  fixed: { label: "head, unmanaged", strokes: "M0 4.5h4" },
};
const toneNames = /** @type {Tone[]} */ (Object.keys(tones));
const markSigns = { launch: "▲", failure: "✖", change: "◆", jump: "↯" };
const font = "11px system-ui, sans-serif";
/** @type {Record<string, string>} */
const colours = {};
/** @type {Record<string, CanvasPattern>} */
const fills = {};
const layerNames = ["layer0", "layer1", "layer2", "layer3", "layer4", "layer5", "layer6"];

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  const style = getComputedStyle(document.documentElement);
  const plainNames = ["page", "panel", "line", "ink", "soft", "accent", "picked", "hatch", "demand", "failure"];
  for (const name of [...plainNames, ...toneNames, ...layerNames, "rest", "nobody"]) {
    colours[name] = style.getPropertyValue("--" + name).trim();
  }
  for (const name of toneNames) fills[name] = pattern(colours[name], colours.hatch, tones[name].strokes);
  fills.blind = pattern(colours.panel, colours.line, "M8 0L0 8M12 4L4 12M4 -4L-4 4");
}

/** @param {string} ground @param {string} stroke @param {string} path */
function pattern(ground, stroke, path) {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(16, 16).getContext("2d"));
  pen.scale(2, 2);
  box(pen, ground, 0, 0, 8, 8);
  pen.strokeStyle = stroke;
  pen.stroke(new Path2D(path));
  const made = /** @type {CanvasPattern} */ (pen.createPattern(pen.canvas, "repeat"));
  made.setTransform(new DOMMatrix().scale(0.5));
  return made;
}

/** Clears a canvas, and fits it to its size on the screen. @param {HTMLCanvasElement} canvas */
function penOf(canvas) {
  const sharpness = printing ? 2 : devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * sharpness);
  canvas.height = Math.round(canvas.clientHeight * sharpness);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(sharpness, sharpness);
  pen.font = font;
  pen.textBaseline = "middle";
  return pen;
}

/** @type {(pen: Pen, fill: string | CanvasPattern, x: number, y: number, width: number, height: number) => void} */
const box = (pen, fill, x, y, width, height) => {
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
};

/** @type {(pen: Pen, colour: string, text: string, x: number, y: number, align?: CanvasTextAlign) => void} */
const write = (pen, colour, text, x, y, align = "left") => {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(plain(text), x, y);
};

/**
 * Shortens a name by its middle. Most of what stays is its end, where names of one family differ.
 * @param {Pen} pen @param {string} name @param {number} room
 */
function fitted(pen, name, room) {
  const letters = [...plain(name)];
  let text = letters.length > 200 ? "" : letters.join("");
  for (let keep = Math.min(letters.length - 1, Math.floor(room / 4)); keep > 1; keep--) {
    if (text && pen.measureText(text).width <= room) break;
    const head = Math.floor(keep / 4);
    text = letters.slice(0, head).join("") + "…" + letters.slice(head - keep).join("");
  }
  return text;
}

/** @returns {Scale} */
function timeScale() {
  const width = byId("lanes").clientWidth || byId("chart").clientWidth;
  const [left, right] = [printing ? 90 : Math.min(190, Math.round(width * 0.3)), width - 12];
  const [from, to] = [windowStart(), windowEnd()];
  return {
    left, right, from, to, width,
    x: (time) => left + clamp((time - from) / (to - from), 0, 1) * (right - left),
    time: (x) => Math.round((from + clamp((x - left) / (right - left), 0, 1) * (to - from)) / second) * second,
    shows: (time) => time >= from && time <= to,
  };
}

/** Returns the periods that are not known, with those that touch joined. @param {Scale} scale */
function blindsIn(scale) {
  /** @type {Period[]} */
  const joined = [];
  for (const { from, to } of picture.blinds.filter((blind) => blind.to > scale.from && blind.from < scale.to)) {
    const last = joined.at(-1);
    if (last?.to === from) last.to = to;
    else joined.push({ from, to });
  }
  return joined;
}

/** Covers what is not known, and draws a line at each jump of the clock.
 * @param {Pen} pen @param {Scale} scale @param {number} top @param {number} height */
function paintDoubt(pen, scale, top, height, { label = "", cover = 1 } = {}) {
  for (const { from, to } of blindsIn(scale)) {
    const [x, width] = [scale.x(from), scale.x(to) - scale.x(from)];
    pen.globalAlpha = cover;
    box(pen, fills.blind, x, top, width, height);
    pen.globalAlpha = 1;
    if (label && width > 70) write(pen, colours.soft, label, x + width / 2, top + height / 2, "center");
  }
  for (const { at } of picture.marks.filter((mark) => mark.kind === "jump" && scale.shows(mark.at))) {
    for (let y = top; y < top + height - 4; y += 8) box(pen, colours.failure, Math.round(scale.x(at)), y, 1, 4);
  }
}

/** @param {Pen} pen @param {Scale} scale @param {number} height */
function paintCursor(pen, scale, height) {
  if (printing) return;
  if (brush) box(pen, colours.accent + "33", brush[0], 0, brush[1] - brush[0], height);
  if (scale.shows(cursor())) box(pen, colours.ink, Math.round(scale.x(cursor())) - 1, 0, 1.5, height);
}

/**
 * Draws the grid of a chart, with round values up to a peak, and returns where a value lies.
 * @param {Pen} pen @param {Scale} scale
 * @param {{peak: number, bottom: number, lines: number, unit?: number, label: (value: number) => string}} axis
 */
function paintGrid(pen, scale, { peak, bottom, lines, unit = 1, label }) {
  const rough = peak / unit / lines;
  const sizes = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough)));
  const step = unit * (sizes.find((each) => each >= rough) ?? rough);
  const steps = Math.ceil(peak / step - 1e-9);
  /** @param {number} value */
  const y = (value) => bottom - (value / (steps * step)) * (bottom - 10);
  for (const { at } of timeTicks(scale)) box(pen, colours.line, Math.round(scale.x(at)), 10, 1, bottom - 10);
  for (let line = 0; line <= steps; line++) {
    box(pen, colours.line, scale.left, Math.round(y(line * step)), scale.right - scale.left, 1);
    write(pen, colours.soft, label(line * step), scale.left - 10, y(line * step) - (line ? 0 : 3), "right");
  }
  return y;
}
