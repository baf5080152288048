// Loading, following a live log, and drawing.

// whole is the picture of all the history. It differs from the one shown while a part is shown in detail.
let whole;
let frame = 0;

function render() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    if (picture?.seq) draw();
  });
}

function draw() {
  const auditEvery = 30e3;
  for (const [id, value] of Object.entries({ resource: shownSeries()?.name, group: view.group, sort: view.sort, search: view.find })) {
    if (byId(id).value !== value) byId(id).value = value;
  }
  byId("follow").ariaPressed = view.at === null;
  showLevels();
  showTones();
  showCoarseness();
  const scale = timeScale();
  drawChart(scale);
  drawLanes(scale);
  showWhy(view.node, cursor(), lanesById.has(view.node));
  showWaiting(cursor());
  showAudit(Math.floor(whole.end / auditEvery));
  showEvents(lastBefore(picture.marks, cursor(), (mark) => mark.at), picture.marks.length);
}

function showCoarseness() {
  const parts = [
    picture !== whole && "This is one part of the history.",
    picture.grain && `States shorter than ${span(picture.grain)} are joined.`,
    shownSeries()?.grain && `The chart keeps the peak of each ${span(shownSeries().grain)}.`,
    picture.dropped && `The ${count(picture.dropped, "shortest-lived node")} are left out.`,
  ].filter(Boolean);
  byId("coarse").hidden = !parts.length;
  byId("coarse-text").textContent = parts.join(" ");
  byId("detail").hidden = !source.detail || (picture === whole && view.from === null);
  byId("detail").textContent = picture === whole ? "Read this part in detail" : "Back to the whole";
}

function toggleDetail() {
  if (picture !== whole) return show(whole);
  byId("detail").disabled = true;
  source.detail(windowStart(), windowEnd()).then(show, showProblem).finally(() => (byId("detail").disabled = false));
}

function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error ? plain(error.message) : "";
}

function show(next) {
  const first = !picture?.seq;
  picture = next;
  byId("empty").hidden = picture.seq > 0;
  document.querySelector("main").hidden = !picture.seq;
  if (!picture.seq) {
    byId("empty-title").textContent = "The log is empty";
    byId("empty-help").hidden = false;
    return;
  }
  for (const list of ["series", "marks", "looks", "lanes", "blind"]) picture[list] ??= [];
  for (const lane of picture.lanes) lane.concern = concernOf(lane);
  lanesById = new Map(picture.lanes.map((lane) => [lane.id, lane]));
  document.title = `${plain(picture.cluster)} · tidelog`;
  byId("cluster").textContent = plain(picture.cluster);
  byId("about").textContent = plain(`${picture.provider} · ${fullMoment(picture.start)} to ${moment(picture.end)}`);
  byId("follow").hidden = !picture.live;
  const resources = picture.series.map((series) => series.name).sort();
  if (String(resources) !== String([...byId("resource").options].map((option) => option.value))) {
    byId("resource").replaceChildren(...resources.map((name) => new Option(plain(name), name)));
  }
  arrangeRows();
  if (first) revealPicked();
  render();
}

// A large picture is asked for less often, so that following never takes more than a tenth of the time.
async function refresh() {
  const began = performance.now();
  try {
    const next = document.hidden && whole ? null : await source.picture(whole?.seq);
    if (next) {
      const inDetail = picture !== whole;
      whole = next;
      if (!inDetail) show(next);
    }
    showProblem(null);
  } catch (error) {
    showProblem(whole ? new Error(`The page is not up to date, and keeps trying: ${error.message}`) : error);
  }
  if (!whole || whole.live) setTimeout(refresh, clamp(10 * (performance.now() - began), 2000, 30e3));
}

async function start() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.onchange = () => {
    setTheme(dark.matches ? "dark" : "light");
    render();
  };
  dark.onchange();
  readAddress();
  listen();
  const data = byId("data").textContent;
  source = data ? await reportSource(data) : serverSource();
  await refresh();
}

start().catch(showProblem);
