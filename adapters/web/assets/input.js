// The mouse, the keyboard and the controls.

function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines.length;
  tip.textContent = lines.map(plain).join("\n");
  tip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - 370)) + "px";
  tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4) + "px";
}

function onWheel(event) {
  const scale = timeScale();
  const width = scale.to - scale.from;
  if (event.ctrlKey || event.metaKey) {
    zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), scale.time(event.offsetX));
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    change(windowOf(scale.from + ((event.deltaX || event.deltaY) * width) / (scale.right - scale.left), width));
  } else {
    return;
  }
  event.preventDefault();
}

function listenToChart(canvas) {
  let pressed = null;
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed = { x: event.offsetX, scrubs: event.offsetY > canvas.clientHeight - axisHeight };
  };
  canvas.onpointermove = (event) => {
    const x = event.offsetX;
    if (pressed?.scrubs) {
      moveCursor(timeScale().time(x));
    } else if (pressed) {
      brush = Math.abs(x - pressed.x) > 5 ? [Math.min(x, pressed.x), Math.max(x, pressed.x)] : null;
      render();
    } else {
      showTip(event, marksNear(x, event.offsetY).slice(0, 5).map((mark) => `${moment(mark.at)} ${markText(mark)}`));
    }
  };
  canvas.onpointerup = (event) => {
    const [scale, [mark]] = [timeScale(), marksNear(event.offsetX, event.offsetY)];
    if (brush) change(windowOf(scale.time(brush[0]), Math.max(narrowest, scale.time(brush[1]) - scale.time(brush[0]))));
    else if (pressed && mark) goToMark(mark);
    else if (pressed) moveCursor(scale.time(event.offsetX));
  };
  canvas.onlostpointercapture = () => {
    pressed = brush = null;
    render();
  };
}

function listenToLanes(canvas) {
  canvas.onclick = (event) => {
    const [scale, row] = [timeScale(), rowAt(event.offsetY)];
    const onName = event.offsetX < scale.left;
    pickedGroup = null;
    if (row && !row.lane && onName) fold(row.group);
    else if (row?.lane && onName) goTo(row.lane, lookAt(row.lane, cursor()) ? cursor() : worstMoment(row.lane));
    else if (!onName) moveCursor(scale.time(event.offsetX), row?.lane ? { node: row.lane.id } : {});
  };
  canvas.onpointermove = (event) => {
    const [lane, time] = [rowAt(event.offsetY)?.lane, timeScale().time(event.offsetX)];
    const look = lane && event.offsetX >= timeScale().left && lookAt(lane, time);
    showTip(event, lane ? [[lane.name, lane.type, lane.ip].filter(Boolean).join(" · "), ...(look ? [`${moment(time)} ${describeLook(look)}`] : [])] : []);
  };
}

function stepChanges(forward) {
  const lane = pickedLane();
  const times = lane ? [...lane.spells.map((spell) => spell[0]), lane.end ?? picture.end] : [];
  const time = forward ? times.find((each) => each > cursor()) : times.findLast((each) => each < cursor());
  if (time) moveCursor(time);
}

function stepCursor(direction, event) {
  moveCursor(cursor() + direction * Math.max(1000, (windowEnd() - windowStart()) / (event.shiftKey ? 10 : 100)));
}

const rowsInSight = () => Math.floor(byId("lanes").clientHeight / laneHeight) - 1;
const followEnd = () => change({ at: null, ...(view.from === null ? {} : { from: picture.end - (windowEnd() - windowStart()) }), to: null });

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  render();
}

const keys = {
  ArrowDown: () => stepRows(1),
  ArrowUp: () => stepRows(-1),
  PageDown: () => stepRows(rowsInSight()),
  PageUp: () => stepRows(-rowsInSight()),
  ArrowLeft: (event) => stepCursor(-1, event),
  ArrowRight: (event) => stepCursor(1, event),
  Home: () => moveCursor(picture.start),
  End: followEnd,
  "[": () => stepChanges(false),
  "]": () => stepChanges(true),
  ",": () => goToMark(picture.marks.findLast((mark) => mark.at < cursor())),
  ".": () => goToMark(picture.marks.find((mark) => mark.at > cursor())),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => change({ from: null, to: null }),
  Enter: () => rows.filter(isPicked).forEach((row) => fold(row.group)),
  "/": () => byId("search").select(),
  Escape: () => change({ node: null, find: "", only: "" }),
  t: toggleTheme,
  "?": () => byId("help").showModal(),
};

// Controls keep the keys that they use themselves, and the answers keep those that scroll them.
function onKey(event) {
  const { target, key } = event;
  if (!picture?.seq || event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")) || byId("help").open) return;
  if (target.id === "search" && (key === "Enter" || key === "ArrowDown")) {
    byId("lanes").focus();
    stepRows(0);
    return event.preventDefault();
  }
  const taken = target.matches("input, select") || (key === "Enter" && target.matches("button")) || (/Up|Down/.test(key) && target.closest("aside"));
  if (taken || !Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key](event);
}

function listen() {
  listenToChart(byId("chart"));
  listenToLanes(byId("lane-canvas"));
  for (const canvas of [byId("chart"), byId("lane-canvas")]) {
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.onpointerleave = (event) => showTip(event, []);
  }
  for (const [tone, { label }] of Object.entries(tones)) {
    const button = element("button", "", element("canvas"), label, element("b"));
    button.dataset.tone = tone;
    button.title = "Nodes at the cursor. Press to list only those that were ever so.";
    button.onclick = () => change({ only: view.only === tone ? "" : tone });
    byId("tones").append(button);
  }
  for (const id of ["resource", "group", "sort"]) byId(id).onchange = () => change({ [id]: byId(id).value });
  byId("search").oninput = () => change({ find: byId("search").value });
  const clicks = {
    "zoom-in": keys["+"], "zoom-out": keys["-"], "zoom-all": keys[0], follow: followEnd, theme: toggleTheme,
    keys: keys["?"], "help-close": () => byId("help").close(), detail: toggleDetail,
  };
  for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
  byId("lanes").onscroll = render;
  new ResizeObserver(render).observe(byId("lanes"));
  document.onkeydown = onKey;
  onhashchange = () => {
    readAddress();
    if (!picture?.seq) return;
    pickedGroup = null;
    arrangeRows();
    revealPicked();
    render();
  };
}
