// The first screen: what it cost, and what went wrong.

/** @type {Record<string, string>} */
const wasteWords = {
  held_by_ended_job: "kept by ended jobs", held_by_objects: "kept only for stored data",
  held_by_request_resources: "kept by a standing request", idle_clock_resets: "idle, but not seen as idle",
  never_used: "never ran anything", thrash: "spent restarting machines that had just been removed",
};
/** @type {Record<string, string>} */
const shareWords = {
  "(idle)": "nodes with no work", "(unattributed)": "start-up, head, other",
  "(unobserved)": "while tidelog was down",
};

/** @param {Spend[]} spends @returns {Spend} */
function addUp(spends) {
  /** @param {keyof Spend} key */
  const all = (key) => sum(spends.map((spend) => spend[key] ?? 0));
  const priced = spends.some(({ cost }) => cost !== undefined) || (isPriced() && !spends.length);
  return { hours: all("hours"), cost: priced ? all("cost") : undefined, unpriced_hours: all("unpriced_hours") };
}

/** @type {(spend: Spend) => number} */
const partOfTotal = (spend) =>
  (isPriced() ? (spend.cost ?? 0) / (summary.total.cost || 1) : spend.hours / (summary.total.hours || 1));

/** @param {string} title @param {string} figure @param {(string | false)[]} lines */
function tile(title, figure, lines, className = "") {
  return element("div", "tile " + className, element("h2", "", title), element("p", "big", figure),
    element("p", "soft", lines.filter(Boolean).join("; ")));
}

function wasteTile() {
  const all = addUp(summary.waste);
  const kinds = [...Map.groupBy(summary.waste, ({ kind }) => kind)].map(([kind, rows]) => ({ kind, ...addUp(rows) }));
  const lines = kinds.map((each) => `${costOf(each)} ${wasteWords[each.kind] ?? each.kind}`);
  const part = all.cost === undefined && isPriced() ? "" : ` (${Math.round(100 * partOfTotal(all))}%)`;
  const about = lines.length ? [...lines, leftOut(all)] : ["none of the kinds that tidelog looks for"];
  return tile("Probably wasted", costOf(all) + part, about);
}

function showTiles() {
  const { total, findings } = summary;
  const open = findings.filter((found) => found.open).length;
  const over = findings.length - open;
  const waits = whole.waits.length + whole.dropped.waits;
  const longest = whole.waits.reduce((most, { from, to }) => Math.max(most, to - from), 0);
  fill("tiles", [
    tile(isPriced() ? "Cost" : "Machine time", costOf(total), [
      `${count(whole.lanes.length + whole.dropped.lanes, "machine")} in ${span(summary.to - summary.from)}`,
      isPriced() ? nodeHours(total) : total.hours > 0 && "none has a price, which price_per_hour in the config gives",
      leftOut(total),
    ]),
    wasteTile(),
    tile("Problems", open ? `${number(open)} open` : over ? "None open" : "None found", [
      over > 0 && `${number(over)}${open ? " more" : ""} ${over === 1 ? "is" : "are"} over`,
      `as of ${roughly(summary.to)}`,
    ], open ? "alarm" : ""),
    tile("Work waited", waits ? span(whole.waited) : "No wait seen", [
      waits > 0 && `${count(waits, "wait")} for machines, the longest ${span(longest)}`,
      whole.unseen >= 2 * second && `for ${span(whole.unseen)} tidelog could not see the cluster`,
    ]),
  ]);
}

/**
 * Shows a finding's own nodes, at a time at which one of them showed it.
 * @param {Finding} found @param {number} [node]
 */
function goToFinding(found, node) {
  const seen = found.sightings.find((each) => each.node === node) ??
    found.sightings.find((each) => whole.lanes.some(({ id }) => id === each.node));
  const at = seen?.at ?? found.at;
  visit({
    ...noFilters, finding: seen ? found.key : "", node: seen?.node ?? null, at,
    resource: resourceFor(seen ? [seen.node] : [], found.summary),
    ...windowOn(found.period.from, found.period.to, at),
  });
  bringUpTimeline();
}

/** A command in a cure gets a line of its own, to be copied exactly. @param {Finding} found */
function cureOf(found) {
  const commands = (found.remedy?.commands ?? []).filter((line) => found.cure.includes("`" + line + "`"));
  const text = commands.reduce((cure, line, i) =>
    cure.replace("`" + line + "`", commands.length > 1 ? `command ${i + 1}` : "the command below"), found.cure);
  return [text, ...commands.map((line, i) => copyable(line, `${found.key} ${i}`))];
}

/** @param {Finding} found @param {Map<number, string>} nameOf */
function nodeLinks(found, nameOf) {
  const first = found.sightings.slice(0, 3);
  const more = found.sightings.length - first.length;
  return first.length > 0 && element("span", "links",
    ...first.map(({ node }) =>
      link(nameOf.get(node) ?? `node-${node}`, () => goToFinding(found, node), `${found.key} node ${node}`)),
    more > 0 && link(`and ${number(more)} more`, () => goToFinding(found), found.key + " more"));
}

/** @param {Finding} found @param {Map<number, string>} nameOf */
function findingCard(found, nameOf) {
  const when = found.open ? `since ${roughly(found.period.from)}` : between(found.period);
  const [jobs, moreJobs] = firstOf("jobs of " + found.key, found.jobs, 3);
  const whose = jobs.length > 0 && ` · ${found.jobs.length > 1 ? "jobs" : "job"} ${jobs.join(", ")} `;
  return element("article", found.open ? "finding open" : "finding",
    element("span", "badge", found.open ? "Open" : "Over"),
    element("h3", "", link(found.summary, () => goToFinding(found), found.key)),
    element("b", "figure", found.hours > 0 && costOf(found)),
    fields(
      ["Cause", found.cause], [found.open ? "To do" : "Next time", cureOf(found)],
      ["Cost", leftOut(found) && `${nodeHours(found)}, ${leftOut(found)}`], ["Nodes", nodeLinks(found, nameOf)],
      ["When", element("span", "", when, element("span", "soft", " · " + found.code, whose), moreJobs)],
    ));
}

function showFindings() {
  const [shown, more] = firstOf("findings", summary.findings, 3);
  const nameOf = new Map(whole.lanes.map(({ id, name }) => [id, name]));
  const unknown = periodAt(whole.blinds, whole.end)?.why ?? summary.not_known;
  const unseen = whole.unseen >= minute ? ` For ${span(whole.unseen)} of it, tidelog could not see the cluster.` : "";
  fill("findings", [
    unknown && element("p", "unknown", `${unknown}. What follows is the last that was seen.`),
    ...shown.map((found) => findingCard(found, nameOf)), more,
    !shown.length && note(`No problem was found that lasted or came back in this time.${unseen}`),
    command("why", ...summary.flags),
  ]);
}

/** @param {Bill} bill */
function billOf(bill) {
  const [shown, more] = firstOf("bill " + bill.by, bill.groups, 5);
  return element("div", "bill", element("h3", "", "By " + (bill.by === "type" ? "machine type" : bill.by)),
    ...shown.map((group, i) => {
      const bar = element("i", "swatch " + layerColour(bill, i));
      bar.style.width = `${100 * partOfTotal(group)}%`;
      const about = Object.hasOwn(shareWords, group.key) && element("span", "soft", " " + shareWords[group.key]);
      const figure = isPriced() && group.cost === undefined ? `${number(group.hours)} h, no price` : costOf(group);
      return element("div", "share", element("span", "", group.key, about), element("b", "", figure), bar);
    }), more, !shown.length && note("No machine time."), command("audit", "--by", bill.by, ...summary.flags));
}

function showBills() {
  fill("bills", summary.bills.filter(({ by }) => by !== "job").map(billOf));
}
