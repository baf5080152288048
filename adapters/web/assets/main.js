// Loading, following a live log, and drawing.

let frame = 0;
/** Whether the latest poll has been unanswered for long. */
let overdue = false;

function render() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    if (whole) draw();
  });
}

/** @param {string} id @param {string[]} values @param {string | undefined} picked */
function offer(id, values, picked, prefix = "") {
  const select = /** @type {HTMLSelectElement} */ (byId(id));
  if (values.join("\n") !== [...select.options].map((option) => option.value).join("\n")) {
    select.replaceChildren(...values.map((value) => new Option(prefix + plain(value), value)));
  }
  if (select.value !== picked) select.value = picked ?? "";
}

function showControls() {
  offer("resource", picture.series.map(({ name }) => name).sort(), shownSeries()?.name);
  offer("by", summary.bills.map(({ by }) => by), shownBill().by, "Spend by ");
  for (const [id, value] of Object.entries({ group: view.group, sort: view.sort, search: view.find })) {
    if (control(id).value !== value) control(id).value = value;
  }
  if (document.activeElement !== byId("time")) control("time").value = moment(cursor());
  byId("follow").ariaPressed = String(view.at === null);
  const current = byId("problem").hidden && !overdue && !periodAt(whole.blinds, whole.end);
  byId("follow").textContent = current ? "● Live" : "○ Not current";
  byId("explorer").classList.toggle("picked", Boolean(view.node));
}

const showSummary = whenChanged(() => {
  for (const show of [showTiles, showFindings, showBills, showWaits, showJobs, showClosed]) show();
});
/** The version whose summary is shown. It is not updated while the reader has selected text in it. */
let summaryVersion = "";

function draw() {
  showControls();
  const selection = getSelection();
  const selects = selection?.isCollapsed === false && selection.anchorNode?.parentElement?.closest(".sheet");
  if (!selects || selects.querySelector(".command code") === selection.anchorNode) summaryVersion = overview.version;
  showSummary(summaryVersion, lengthsKey());
  showLevels();
  showRates();
  showTones();
  showCoarseness();
  showNarrowing(view.finding, view.job, overview.version);
  showFound(view.find, overview.version, lengthsKey(), picture.start, picture.end);
  const scale = timeScale();
  drawSpend(scale);
  drawChart(scale);
  if (printing) return;
  drawLanes(scale);
  showWhy(view.node, cursor());
  showWaiting(cursor());
  showEvents(lastBefore(picture.marks, cursor(), ({ at }) => at), picture.marks.length, picture.start,
    visitedMark?.at === cursor() && [visitedMark.node, visitedMark.text]);
}

function showCoarseness() {
  const { grain, dropped } = picture;
  const parts = [
    picture !== whole && "This is one part of the history.",
    grain && `States shorter than ${span(grain)} are joined.`,
    dropped.lanes && `The ${count(dropped.lanes, "shortest-lived node")} are left out.`,
    dropped.blinds && `The ${count(dropped.blinds, "shortest time")} that are not known are not marked.`,
  ].filter(Boolean);
  const meansOf = picture.spending.type.grain;
  const fewMeans = meansOf > second && windowEnd() - windowStart() < 40 * meansOf;
  const coarse = parts.length > 0 || Boolean(shownSeries()?.grain) || fewMeans;
  byId("coarse").hidden = !parts.length;
  byId("coarse").textContent = parts.join(" ");
  byId("detail").hidden = !source.detail || (picture === whole && (!coarse || view.from === null));
  byId("detail").textContent = picture === whole ? "Read this part in detail" : "Back to the whole";
}

/** @param {Error | null} error */
function showProblem(error) {
  byId("problem").hidden = !error;
  byId("problem").textContent = error ? plain(error.message) : "";
  render();
}

/** @param {Overview} next */
function show(next) {
  if (!next.picture || !next.summary) {
    byId("empty-title").textContent = "The log is empty";
    byId("empty-help").hidden = false;
    return;
  }
  const first = !whole;
  // The times of a picture count from its log's first record.
  const same = first || (next.log === overview.log && next.picture.clocks[0].shift === whole.clocks[0].shift);
  if (!same) return loadAgain();
  const inDetail = picture !== whole;
  [overview, whole, summary] = [next, next.picture, next.summary];
  byId("empty").hidden = true;
  byId("main").hidden = false;
  document.title = `${plain(overview.cluster)} · tidelog`;
  byId("cluster").textContent = plain(overview.cluster);
  const jumps = whole.marks.some(({ kind }) => kind === "jump") ? ", by a clock that jumped in between" : "";
  byId("about").textContent = plain(`${overview.provider} · ${between({ from: whole.start, to: whole.end })}${jumps}`);
  byId("follow").hidden = !overview.live;
  if (first) readAddress();
  usePicture(inDetail ? picture : whole);
  if (first) choosePicture();
  if (first && (view.node || view.at)) {
    uncoverPicked();
    bringUpTimeline();
  }
  render();
}

/** Polls every 2 s. A large picture is polled as seldom as every 30 s, to keep to a tenth of the time. */
async function refresh() {
  const began = performance.now();
  const late = setTimeout(() => {
    overdue = true;
    render();
  }, 5000);
  try {
    if (!document.hidden || !whole) {
      const opening = await source.open(overview?.version);
      sourceFlags = opening.source_flags ?? [];
      if (opening.overview) show(opening.overview);
      const problem = overview?.problem;
      showProblem(problem ? new Error(`The log cannot be read, and the page keeps trying: ${problem}`) : null);
    }
  } catch (caught) {
    const error = /** @type {Error} */ (caught);
    showProblem(whole ? new Error(`The page is not up to date, and keeps trying: ${error.message}`) : error);
  }
  clearTimeout(late);
  overdue = false;
  const work = byId("problem").hidden ? performance.now() - began : 0;
  // A log that does not grow is polled too, as `tidelog ui` may be restarted on another.
  if (source.detail) setTimeout(refresh, clamp(10 * work, 2000, 30e3));
}

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
let chosenTheme = "";

/** Ignores the error of a browser that refuses a page its storage. @param {() => void} use */
function withStorage(use) {
  try {
    use();
  } catch {
    // The theme is then not remembered.
  }
}

function applyTheme() {
  setTheme(printing ? "light" : chosenTheme || (darkSystem.matches ? "dark" : "light"));
  render();
}

function toggleTheme() {
  chosenTheme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  withStorage(() => localStorage.setItem("tidelog-theme", chosenTheme));
  applyTheme();
}

async function start() {
  withStorage(() => (chosenTheme = localStorage.getItem("tidelog-theme") ?? ""));
  darkSystem.onchange = applyTheme;
  applyTheme();
  // Printing does not wait for an animation frame, so draw at once.
  matchMedia("print").onchange = ({ matches }) => {
    printing = matches;
    applyTheme();
    if (whole) draw();
  };
  makeTones();
  listenToPointer();
  listenToControls();
  byId("lanes").onscroll = render;
  new ResizeObserver(render).observe(byId("lanes"));
  onpopstate = followAddress;
  const data = byId("data").textContent;
  source = data ? await reportSource(data) : serverSource();
  await refresh();
}

start().catch(showProblem);
