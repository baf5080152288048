// The lists under the timeline: waits, jobs and closed nodes.

/** @param {Wait} wait */
function goToWait(wait) {
  visit({ ...noFilters, node: null, at: wait.at, resource: wait.resource, ...windowOn(wait.from, wait.to) });
  bringUpTimeline();
}

/** @param {Job} job */
function goToJob(job) {
  const [from, to] = [Math.max(job.from, whole.start), Math.max(job.to, whole.start)];
  visit({
    ...noFilters, job: job.name, node: null, at: middleOf(from, to), resource: resourceFor(job.nodes, ""),
    ...windowOn(from, to),
  });
  bringUpTimeline();
}

/** Says what cuts a wait short in the picture, although it may have gone on. @param {Wait} wait */
function waitLength({ from, to, open }) {
  const before = from <= whole.start && summary.flags.includes("--since");
  const unseen = before || isLong(periodAt(whole.blinds, to)) || isLong(periodAt(whole.blinds, from - 1));
  return open ? `${span(to - from)} so far` : `${unseen ? "at least " : ""}${span(to - from)}`;
}

function showWaits() {
  /** @param {Wait} wait */
  const length = ({ from, to }) => to - from;
  const waits = whole.waits.toSorted((a, b) => Number(b.open ?? 0) - Number(a.open ?? 0) || length(b) - length(a));
  const [shown, more] = firstOf("waits", waits, 8);
  /** @param {Wait} wait */
  const reasons = (wait) => Object.entries(wait.reasons).sort(([, a], [, b]) => b - a)
    .filter(([, length], i) => i === 0 || length >= second)
    .map(([reason, length], _, all) => (all.length > 1 ? `${reason} ${span(length)}` : reason)).join(", ");
  fill("waits", [
    shown.length ? table(["What waited", "From", "Why", "For "], shown.map((wait) => [
      link(wait.label, () => goToWait(wait), wait.from + wait.label),
      roughly(wait.from), reasons(wait), waitLength(wait),
    ])) : note("No work was seen to wait."),
    more, whole.dropped.waits && note(`The ${count(whole.dropped.waits, "shortest wait")} are left out.`),
    shown.length > 0 && command("timeline", ...summary.flags),
  ]);
}

/** Gives what was seen of a job, which is less than all if it ran through an outage. @param {Job} job */
function jobFigures(job) {
  if (job.unseen && !job.hours && !job.waited_s) return ["not known", "", "not known"];
  const least = job.unseen ? "at least " : "";
  const cost = costOf(job.hours || !isPriced() ? job : { ...job, cost: 0 });
  return [least + span(job.waited_s * second), number(job.nodes.length), least + cost];
}

/** Serve's applications outlive the jobs that start them, and have their own share of the bill. */
function appRows() {
  return (summary.bills.find(({ by }) => by === "job")?.groups ?? []).flatMap((group) => {
    const [, app] = /^\(serve app (.*)\)$/s.exec(group.key) ?? [];
    const go = () => {
      visit({ ...noFilters, find: `Serve app ${app}`, node: null });
      byId("explorer").scrollIntoView();
    };
    const cells = () => [link(`Serve app ${app}`, go), "", "", "", "", "", costOf(group)];
    return app ? [{ spend: group, cells }] : [];
  });
}

function showJobs() {
  const jobRows = summary.jobs.map((job) => ({
    spend: job,
    cells: () => [
      link(job.name, () => goToJob(job)), metadataText(job), job.ran, job.left_behind?.join("; "), ...jobFigures(job),
    ],
  }));
  const all = [...jobRows, ...appRows()].sort((a, b) => partOfTotal(b.spend) - partOfTotal(a.spend));
  const [shown, more] = firstOf("jobs", all, 8);
  const headings = ["Job", "Owner", "When, by Ray", "Left behind", "Waited ", "Nodes ", "Cost "];
  fill("jobs", [
    shown.length ? table(headings, shown.map(({ cells }) => cells())) : note("No job was seen."),
    more, summary.more_jobs && note(`The command below also lists the ${count(summary.more_jobs, "cheapest job")}.`),
    shown.length > 0 && command("audit", "--by", "job", ...summary.flags),
  ]);
}

/** Returns each unbroken time in which a node took no new work. @param {Lane} lane */
function closingsOf(lane) {
  /** @type {(Period & {lane: Lane, reason: string, outcome: string})[]} */
  const closings = [];
  lane.spells.forEach(([from, look], i) => {
    const [reason, last, next] = [whole.looks[look].closed, closings.at(-1), lane.spells[i + 1]];
    if (!reason) return;
    const goes = next ? whole.looks[next[1]].state !== "running" : Boolean(lane.end);
    const gone = lane.end ? `removed: ${lane.removal}` : "leaving";
    const end = { to: next?.[0] ?? lane.end ?? whole.end, outcome: goes ? gone : next ? "reopened" : "still closed" };
    if (last?.to === from) Object.assign(last, end);
    else closings.push({ lane, reason, from, ...end });
  });
  return closings;
}

function showClosed() {
  const closings = whole.looks.some((look) => look.closed) ? whole.lanes.flatMap(closingsOf) : [];
  const [shown, more] = firstOf("closed", closings.sort((a, b) => b.to - a.to), 8);
  /** @param {Period & {lane: Lane}} closing */
  const goTo = ({ lane, from, to }) => {
    visit({ node: lane.id, at: middleOf(from, to), ...windowOn(from, to) });
    bringUpTimeline();
  };
  byId("closed-section").hidden = !closings.length;
  fill("closed", [
    table(["Node", "Type", "From", "Why", "Then", "For "], shown.map((each) => [
      link(each.lane.name, () => goTo(each), each.from + each.lane.name), each.lane.type, roughly(each.from),
      each.reason, each.outcome, span(each.to - each.from),
    ])),
    more, command("timeline", ...summary.flags),
  ]);
}
