// The answers beside the timeline. Their sentences are the command line's, and each says which moment it is for.

/**
 * Returns a function that shows an answer. One request is in flight at a time, and only the newest is queued.
 * @template {unknown[]} Q @param {string} id @param {(...question: Q) => Promise<Child[]>} answer
 */
function panel(id, answer) {
  /** @type {Q} */
  let wanted;
  let [shown, busy] = ["", false];
  // An answer that failed is asked for again once the log can be read.
  const key = () => [wanted, lengthsKey(), byId("problem").hidden, picture === whole].join();
  /** @param {Q} question */
  return async (...question) => {
    wanted = question;
    if (busy) return;
    busy = true;
    while (key() !== shown) {
      [byId(id).ariaBusy, shown] = ["true", key()];
      fill(id, await answer(...wanted));
    }
    [byId(id).ariaBusy, busy] = ["false", false];
  };
}

/** @type {(answer: Answer) => string[]} */
const atFlag = ({ at, seq }) => ["--at", seq ? `@${seq}` : moment(at)];

/** Says which moment an answer is for, and what is not known. @param {Answer} answer @param {Time} asked */
function stamp(answer, asked) {
  const [exact, blind] = [answer.at === asked, blindAt(asked)];
  const when = moment(answer.at) + (answer.seq ? ` (@${answer.seq})` : "");
  const off = Math.abs(asked - answer.at);
  const apart = `${off < second ? "just" : span(off)} ${answer.at < asked ? "before" : "after"} the cursor`;
  const unknown = exact || !blind ? answer.not_known : blind.why;
  return [
    element("p", "stamp soft", exact ? `At ${when}` : `As of ${when}, ${apart}`),
    unknown && element("p", "unknown", `${unknown}. What follows is the last that was seen.`),
  ];
}

/** Is shown in place of an answer that failed. @param {Error} error @param {Time} at @param {string} subject */
function failed(error, at, subject) {
  const blind = blindAt(at);
  return [
    element("p", "stamp soft", `At ${moment(at)}`), blind && element("p", "unknown", blind.why + "."),
    element("p", "failure", error.message), !isRepeated(at) && command("why", subject, ...atFlag({ at })),
  ];
}

/** @param {string} name @param {string[] | undefined} lines */
function someLines(name, lines) {
  const [shown, more] = firstOf(name, lines ?? [], 5);
  return [...shown, more];
}

/** @param {number} node @param {Time} at @param {NodeAnswer} why */
function whyParts(node, at, why) {
  const [lane, lead] = [lanesById.get(node), element("p", "lead", why.summary)];
  byId("spoken").textContent = plain(view.at === null && overview.live ? lane?.name ?? "" : why.summary);
  lead.style.setProperty("--tone", `var(--${(lane && lookAt(lane, why.at)?.tone) ?? "leaving"})`);
  const findings = (findingsOf.get(node) ?? []).map((found) => link(found.summary, () => goToFinding(found, node)));
  return [
    ...stamp(why, at),
    why.elsewhere && note("The node stood otherwise at the cursor. This is the nearest answer that the report holds."),
    lead,
    fields(
      ["held by", someLines("holders", why.held_by)], ["in use", why.use], ["price", why.price],
      ["it ran", someLines("ran", why.ran)], ["because", why.details], ["also", why.also?.join(", ")],
      ["next", why.next], ["log", why.trail?.join(" · ")],
    ),
    command("why", `node-${node}`, ...atFlag(why)),
    fields(["findings", findings.slice(0, 3)]),
  ];
}

const showWhy = panel("why", /** @param {number | null} node @param {Time} at */ async (node, at) => {
  if (!node) return [note("Click a lane, or press ↓, to see why that node was there at that moment.")];
  const lane = lanesById.get(node);
  if (lane && at < laneStart(lane) && laneStart(lane) > picture.start) {
    const [start, text] = [laneStart(lane), `${lane.name} is not there yet.`];
    byId("spoken").textContent = plain(text);
    return [note(text), link(`Go to ${moment(start)}`, () => visit(cursorAt(start)))];
  }
  return source.why(node, at).then((why) => whyParts(node, at, why), (error) => failed(error, at, `node-${node}`));
});

/** @param {Time} at @param {WaitingAnswer} waiting */
function waitingParts(at, waiting) {
  if (waiting.elsewhere) return noAnswerFor(at);
  const [shown, more] = firstOf("demands", waiting.demands, 20);
  const all = () => {
    lengths.set("demands", 220);
    render();
  };
  const rest = `${number(waiting.more ?? 0)} more`;
  return [
    ...stamp(waiting, at),
    ...shown.map((demand, i) => element("div", "item", element("p", "lead", demand.summary), fields(
      ["held by", someLines("blockers " + i, demand.held_by)], ["closed", demand.closed], ["next", demand.next],
      ["types", demand.types],
    ))),
    !shown.length && note(waiting.not_known || blindAt(at) ? "Nothing waited when last seen." : "Nothing is waiting."),
    more,
    waiting.more && (source.detail ? link(`Show ${rest}`, all) : note(`The command below lists ${rest}.`)),
    waiting.lower_bound && note("These counts are a lower bound: Ray does not report so many shapes in full."),
    command("why", "--pending", ...atFlag(waiting)),
  ];
}

/** A report has no room for the briefest changes of a long history. @param {Time} at */
function noAnswerFor(at) {
  const waits = picture.waits.filter(({ from, to }) => from <= at && at < to);
  return [
    ...failed(new Error("This report has no answer for this moment."), at, "--pending"),
    fields(["around then", waits.slice(0, 20).map((wait) => link(wait.label, () => goToWait(wait)))]),
  ];
}

const showWaiting = panel("waiting", /** @param {Time} at */ (at) => source.waiting(at, lengths.has("demands"))
  .then((waiting) => waitingParts(at, waiting), (error) => failed(error, at, "--pending")));

/** @type {(mark: Mark) => string} */
const markText = (mark) => [lanesById.get(mark.node ?? 0)?.name, mark.text].filter(Boolean).join(" ");

/** The mark that was last gone to, of the several that one moment may have. @type {Mark | undefined} */
let visitedMark;

/** @param {Mark | undefined} mark */
function goToMark(mark, go = visit) {
  visitedMark = mark;
  if (mark) go({ ...cursorAt(mark.at), ...(lanesById.has(mark.node ?? 0) ? { node: mark.node } : {}) });
}

/** Leads to the events that a mark stands for besides its own. @param {Mark} mark */
function moreOfMark({ seq, last = seq, more = 0 }) {
  return element("details", "", element("summary", "", `and ${number(more)} more of this kind`),
    command("timeline", "--since", `@${seq}`, "--until", `@${last}`));
}

const showEvents = whenChanged(() => {
  const same = (/** @type {Mark} */ mark) => mark.at === cursor() && mark.text === visitedMark?.text &&
    mark.node === visitedMark.node;
  const visited = picture.marks.findIndex(same);
  const middle = visited < 0 ? lastBefore(picture.marks, cursor(), (mark) => mark.at) : visited;
  const near = picture.marks.slice(Math.max(0, middle - 3), middle + 4);
  if (!near.length) return fill("events", [note("No launch, failure or change.")]);
  fill("events", [
    ...near.map((mark) => element("div", "event",
      Object.assign(element("span", mark.kind, markSigns[mark.kind]), { role: "img", ariaLabel: mark.kind }),
      element("div", "", link(moment(mark.at), () => goToMark(mark), [mark.at, mark.node, mark.text].join()),
        element("p", "", markText(mark)), mark.more && moreOfMark(mark)))),
    command("timeline", "--since", `@${near[0].seq}`, "--until", `@${near[near.length - 1].seq}`),
  ]);
});
