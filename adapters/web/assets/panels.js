// The answers beside the timeline. Their sentences come from the log's reader, as they are.

const note = (text) => element("p", "soft", text);
const sentence = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element("code", "", part) : part));

function link(text, onclick) {
  return Object.assign(element("button", "link", text), { onclick });
}

function fields(...pairs) {
  const list = element("dl");
  for (const [label, lines] of pairs) {
    const given = [lines].flat().filter(Boolean);
    if (given.length) list.append(element("dt", "", label), ...given.map((line) => element("dd", "", ...(line instanceof Node ? [line] : sentence(line)))));
  }
  return list;
}

// fill replaces a panel's content, and leaves the keyboard where it was in it.
function fill(id, children) {
  const buttons = () => [...byId(id).querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  byId(id).replaceChildren(...children);
  buttons()[focused]?.focus();
}

// panel returns a function that shows an answer. One question is out at a time, and only the newest waits its turn.
function panel(id, answer) {
  let wanted, shown, busy;
  return async (...question) => {
    wanted = question;
    if (busy) return;
    while (String(wanted) !== shown) {
      byId(id).ariaBusy = busy = true;
      shown = String(wanted);
      fill(id, await answer(...wanted).catch((error) => [element("p", "failure", error.message)]));
    }
    byId(id).ariaBusy = busy = false;
  };
}

const when = (answered, asked) => `${moment(answered) === moment(asked) ? "at" : "as of"} ${moment(answered)}`;

const showWhy = panel("why", async (id, at) => {
  const lane = lanesById.get(id);
  byId("why-at").textContent = "";
  if (!lane) return [note(id ? `node-${id} is not among these lanes.` : "Click a lane, or press ↓, to see why that node was there at that moment.")];
  if (at < laneStart(lane)) return [note(`${lane.name} is not there yet.`), link(`Go to ${moment(laneStart(lane))}`, () => moveCursor(laneStart(lane)))];
  const why = await source.why(lane, at);
  byId("why-at").textContent = when(why.at, at);
  byId("spoken").textContent = view.at === null && picture.live ? lane.name : plain(why.summary);
  const lead = element("p", "lead", why.summary);
  lead.style.setProperty("--tone", `var(--${lookAt(lane, why.at)?.tone ?? "leaving"})`);
  return [
    why.not_known ? note(why.not_known + ".") : "",
    lead,
    why.elsewhere ? note("The node stood otherwise at the cursor. This is the nearest explanation that the report holds.") : "",
    fields(["held by", why.held_by], ["in use", why.use], ["price", why.price], ["because", why.details], ["also", why.also?.join(", ")], ["next", why.next], ["log", why.trail?.join(" · ")]),
  ];
});

const showWaiting = panel("waiting", async (at) => {
  const waiting = await source.waiting(at);
  byId("waiting-at").textContent = when(waiting.at, at);
  const choice = ({ type, reason, detail }) => `${type}: ${reason}${detail ? ` (${detail})` : ""}`;
  return [
    waiting.not_known ? note(waiting.not_known + ".") : "",
    ...waiting.demands.map((demand) => element("div", "item", element("p", "lead", demand.summary), fields(["held by", demand.blocked_by.slice(0, 5).map((blocker) => blocker.text)], ["next", demand.next], ["types", demand.types.map(choice)]))),
    waiting.demands.length || waiting.not_known ? "" : note("Nothing is waiting."),
    waiting.more ? note(`And ${number(waiting.more)} more; tidelog why --pending lists them all.`) : "",
    waiting.lower_bound ? note("These counts are a lower bound: Ray does not report so many shapes in full.") : "",
  ];
});

function nodeLink(name) {
  return link(name, () => {
    const lane = picture.lanes.filter((each) => each.name === name).sort(orders.stuck)[0];
    if (lane) goTo(lane, worstMoment(lane));
    else change({ find: name });
  });
}

const showAudit = panel("audit", async () => {
  const audit = await source.audit();
  byId("audit-total").textContent = "of " + spend(audit.total);
  const nodes = ({ nodes: first, count }) => count > 0 && element("span", "", ...first.map(nodeLink), count > first.length ? `and ${number(count - first.length)} more` : "");
  return [
    ...audit.findings.map((found) => element("div", "item",
      element("p", "lead", `${found.code} (${found.open ? "open" : "over"}): ${found.summary}`),
      fields(["cause", found.cause], ["cure", found.cure], ["cost", found.hours > 0 && spend(found)], ["nodes", nodes(found)]))),
    audit.findings.length ? "" : note("No findings."),
    audit.more ? note(`And ${number(audit.more)} more; tidelog why --json lists them all.`) : "",
  ];
});

const markText = (mark) => [lanesById.get(mark.node)?.name, mark.text, mark.more && `(and ${number(mark.more)} more of this kind)`].filter(Boolean).join(" ");

function goToMark(mark) {
  if (lanesById.has(mark?.node)) goTo(lanesById.get(mark.node), mark.at);
  else if (mark) moveCursor(mark.at);
}

const showEvents = panel("events", async (last) => {
  const near = picture.marks.slice(Math.max(0, last - 4), last + 4);
  if (!near.length) return [note("No launch, failure or config change.")];
  return near.map((mark) => element("div", "event",
    link(moment(mark.at), () => goToMark(mark)),
    Object.assign(element("span", mark.kind, markSigns[mark.kind]), { role: "img", ariaLabel: mark.kind }),
    element("span", "", markText(mark))));
});
