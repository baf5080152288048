// The mouse and the finger.

/** The two x between which the mouse is being dragged. @type {[number, number] | null} */
let brush = null;

/** @param {MouseEvent} event @param {string[]} lines */
function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines.length || (event instanceof PointerEvent && event.pointerType === "touch");
  tip.textContent = lines.map(plain).join("\n");
  tip.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - 370)) + "px";
  tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4) + "px";
}

/** @param {WheelEvent} event */
function onWheel(event) {
  const scale = timeScale();
  const width = scale.to - scale.from;
  if (event.ctrlKey || event.metaKey) {
    change(zoomed(Math.exp(clamp(event.deltaY, -40, 40) / 120), scale.time(event.offsetX)));
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    change(windowOf(scale.from + ((event.deltaX || event.deltaY) * width) / (scale.right - scale.left), width));
  } else {
    return;
  }
  event.preventDefault();
}

/** @param {HTMLElement} canvas */
function listenToChart(canvas) {
  const hasAxis = canvas.id === "chart";
  /** @type {{x: number, scrubs: boolean} | null} */
  let pressed = null;
  /** @param {MouseEvent} event */
  const pointedAt = (event) => under(event.offsetX, hasAxis ? event.offsetY : -Infinity);
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed = { x: event.offsetX, scrubs: hasAxis && event.offsetY > canvas.clientHeight - axisHeight };
  };
  canvas.onpointermove = (event) => {
    const [x, time] = [event.offsetX, timeScale().time(event.offsetX)];
    if (pressed?.scrubs) {
      change(cursorAt(time));
    } else if (pressed) {
      brush = Math.abs(x - pressed.x) > 5 ? [Math.min(x, pressed.x), Math.max(x, pressed.x)] : null;
      render();
    } else {
      const { marks, waits } = pointedAt(event);
      const lines = [
        ...marks.map((mark) => `${moment(mark.at)} ${markText(mark)}`),
        ...waits.map((wait) => `${wait.label}: ${waitLength(wait)}`),
      ];
      showTip(event, lines.length ? lines.slice(0, 5) : [blindAt(time)?.why ?? moment(time)]);
    }
  };
  canvas.onpointerup = (event) => {
    const [scale, { marks, waits }] = [timeScale(), pointedAt(event)];
    if (!pressed) return;
    if (brush) jump(windowOf(scale.time(brush[0]), Math.max(narrowest, scale.time(brush[1]) - scale.time(brush[0]))));
    else if (marks.length) goToMark(marks[0]);
    else (pressed.scrubs ? change : jump)(cursorAt(waits[0]?.at ?? scale.time(event.offsetX)));
  };
  canvas.onlostpointercapture = () => {
    pressed = brush = null;
    render();
  };
}

/** @param {HTMLElement} canvas */
function listenToLanes(canvas) {
  canvas.onclick = (event) => {
    const [scale, row] = [timeScale(), rowAt(event.offsetY)];
    const onName = event.offsetX < scale.left;
    pickedGroup = null;
    if (row?.lane) jump({ node: row.lane.id, ...cursorAt(onName ? momentFor(row.lane) : scale.time(event.offsetX)) });
    else if (row && onName) fold(row.group);
    else if (!onName) jump(cursorAt(scale.time(event.offsetX)));
    // On a narrow screen the answer rises over the lower half.
    const covered = event.clientY - innerHeight * 0.42;
    if (row?.lane && isNarrow() && covered > 0) scrollBy(0, covered);
  };
  canvas.onpointermove = (event) => {
    const [scale, lane] = [timeScale(), rowAt(event.offsetY)?.lane];
    const time = scale.time(event.offsetX);
    const look = lane && event.offsetX >= scale.left && lookAt(lane, time);
    const lines = look ? [`${moment(time)} ${blindAt(time) ? "not known" : describeLook(look)}`] : [];
    showTip(event, lane ? [[lane.name, lane.type, lane.ip].filter(Boolean).join(" · "), ...lines] : []);
  };
}

function listenToPointer() {
  listenToChart(byId("spend"));
  listenToChart(byId("chart"));
  listenToLanes(byId("lane-canvas"));
  for (const canvas of ["spend", "chart", "lane-canvas"].map(byId)) {
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.onpointerleave = (event) => showTip(event, []);
  }
}
