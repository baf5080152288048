// Keeps the view in the URL's fragment, so that links and the browser's Back work.

const timeKeys = ["at", "from", "to"];
let addressTimer = 0;

/** Gives the wall time and, if the clock had shown that before, how often after a "~". @param {Time} time */
function addressOfTime(time) {
  const wall = time + clockAt(time).shift;
  const earlier = timesShowing(() => wall).indexOf(time);
  return new Date(wall).toISOString() + (earlier > 0 ? "~" + earlier : "");
}

/** @param {string} text */
function timeOfAddress(text) {
  const [iso, earlier] = text.split("~");
  const times = timesShowing(() => Date.parse(iso));
  return times[Number(earlier ?? 0)] ?? times[0];
}

function address() {
  const changed = Object.entries(view).filter(([key, value]) => value !== defaults[/** @type {keyof View} */ (key)]);
  /** @type {(pair: [string, any]) => string} */
  const write = ([key, value]) => `${key}=${timeKeys.includes(key) ? addressOfTime(value) : encodeURIComponent(value)}`;
  return "#" + changed.map(write).join("&");
}

// Each entry of the history names its log, as the same address means other nodes in another.
const historyState = () => ({ log: [overview.log, overview.cluster].join(" "), cluster: overview.cluster });

function keepAddress() {
  clearTimeout(addressTimer);
  history.replaceState(historyState(), "", address());
}

// Browsers limit how often a page may rewrite its address.
function keepAddressSoon() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(keepAddress, 150);
}

function pushAddress() {
  clearTimeout(addressTimer);
  if (address() !== (location.hash || "#")) history.pushState(historyState(), "", address());
}

function readAddress() {
  const another = history.state && history.state.log !== historyState().log;
  if (another) {
    byId("notice").hidden = false;
    byId("notice").textContent = plain(`This address now serves another log, of ${overview.cluster}. ` +
      `The tab had shown one of ${history.state.cluster}.`);
  }
  const given = new URLSearchParams(another ? "" : location.hash.slice(1));
  for (const [key, otherwise] of Object.entries(defaults)) {
    const text = given.get(key) ?? "";
    const value = timeKeys.includes(key) ? timeOfAddress(text) : key === "node" ? Number(text) : text;
    Object.assign(view, { [key]: value || otherwise });
  }
  if (!Object.hasOwn(groupings, view.group)) view.group = defaults.group;
  if (!Object.hasOwn(orders, view.sort)) view.sort = defaults.sort;
  if (!Object.hasOwn(tones, view.only)) view.only = "";
  keepAddress();
}

function followAddress() {
  if (!whole) return;
  readAddress();
  pickedGroup = null;
  choosePicture();
  arrangeRows();
  revealPicked();
  render();
}

let loadingAgain = false;

/** Reloads the page, so that data from an earlier server is never mixed with that of this one. */
function loadAgain() {
  if (loadingAgain) return;
  loadingAgain = true;
  if (whole) keepAddress();
  location.reload();
}
