// What the search box finds.

/** The findings and the jobs of each node. @type {Map<number, Finding[]>} */
let findingsOf = new Map();
/** @type {Map<number, Job[]>} */
let jobsOf = new Map();
/** The words of each thing, once they have been needed. @type {WeakMap<object, string>} */
let wordsKept = new WeakMap();
/** @type {Map<number, Mark[]>} */
let marksOf = new Map();

/** @template T @param {T[]} items @param {(item: T) => number[]} nodesOf */
function byNode(items, nodesOf) {
  /** @type {Map<number, T[]>} */
  const index = new Map();
  for (const item of items) {
    for (const node of nodesOf(item)) {
      if (!index.has(node)) index.set(node, []);
      index.get(node)?.push(item);
    }
  }
  return index;
}

function indexWords() {
  findingsOf = byNode(summary.findings, (found) => found.sightings.map(({ node }) => node));
  jobsOf = byNode(summary.jobs, (job) => job.nodes);
  marksOf = byNode(picture.marks, (mark) => (mark.node ? [mark.node] : []));
  wordsKept = new WeakMap();
}

/** @type {(job: Job) => string} */
const metadataText = (job) => Object.entries(job.metadata ?? {}).map((pair) => pair.join(" ")).join(", ");
/** @type {(job: Job) => string} */
const jobWords = (job) => `job ${job.name} ${job.id} ${metadataText(job)}`;
/** @type {(found: Finding) => string} */
const findingWords = (found) => [
  "finding", found.code, found.open ? "open" : "over", found.summary, found.cause, found.cure, ...found.jobs,
  ...(found.apps ?? []),
].join(" ");

/** A finding with several nodes adds only its code, as its sentences name just one of them. @param {Lane} lane */
function laneWords(lane) {
  const looks = [...new Set(lane.spells.map(([, look]) => picture.looks[look]))];
  return [
    ...addressesOf(lane), lane.type, groupings.removal(lane), ...Object.keys(lane.holders ?? {}),
    ...looks.flatMap((look) => [look.state, look.reason, look.closed, describeLook(look), tones[look.tone].label]),
    ...(findingsOf.get(lane.id) ?? []).map((found) => (found.sightings.length > 1 ? found.code : findingWords(found))),
    ...(jobsOf.get(lane.id) ?? []).map(jobWords), ...(marksOf.get(lane.id) ?? []).map((mark) => mark.text),
  ].join(" · ");
}

/** @type {(lane: Lane) => string[]} */
const addressesOf = (lane) => [lane.name, lane.ip ?? "", `node-${lane.id}`];

/** Takes an address in the other forms that Ray and the clouds show. @param {string} word */
function bareAddress(word) {
  const [, ip] = /^(?:node:|ip-)?(\d+[.-]\d+[.-]\d+[.-]\d+)(?::\d+|\.[a-z][a-z\d.-]*)?$/.exec(word) ?? [];
  return ip?.replaceAll("-", ".") ?? word.replace(/^pod\//, "");
}

const typedWords = () => view.find.toLowerCase().split(/\s+/).filter(Boolean);

/**
 * Returns the items that have the typed words in a row or, if none does, anywhere.
 * @template {object} T @param {T[]} items @param {(item: T) => string} wordsOf
 */
function matching(items, wordsOf) {
  const words = typedWords();
  /** @param {string[]} wanted */
  const having = (wanted) => {
    const forms = wanted.map((word) => [word, bareAddress(word)]);
    return items.filter((item) => {
      const text = wordsKept.get(item) ?? plain(wordsOf(item)).toLowerCase();
      wordsKept.set(item, text);
      return forms.every((alike) => alike.some((form) => text.includes(form)));
    });
  };
  if (!words.length) return items;
  const inARow = having([words.join(" ")]);
  return inARow.length ? inARow : having(words);
}

/** Returns a test for the lanes whose whole name or address was typed. */
function exactFinder() {
  const typed = view.find.trim().toLowerCase();
  const forms = typed ? [typed, bareAddress(typed)] : [];
  /** @param {Lane} lane */
  return (lane) => forms.some((form) => addressesOf(lane).some((each) => each.toLowerCase() === form));
}

/** Returns when a lane first had the holder that is searched for. @param {Lane} lane */
function foundMoment(lane) {
  const holders = Object.entries(lane.holders ?? {}).sort(([, a], [, b]) => a - b);
  return typedWords().length ? matching(holders, ([name]) => name)[0]?.[1] : undefined;
}

/** Lists what is found apart from the lanes. */
const showFound = whenChanged(() => {
  const typed = view.find.trim();
  /** @type {(kind: string, text: string, go: () => void) => {kind: string, text: string, go: () => void}} */
  const hit = (kind, text, go) => ({ kind, text, go });
  const hits = !typed ? [] : [
    ...matching(summary.findings, findingWords).map((found) => hit("finding", found.summary, () => goToFinding(found))),
    ...matching(summary.jobs, (job) => [jobWords(job), ...(job.left_behind ?? [])].join(" "))
      .toSorted((a, b) => Number(b.name === typed) - Number(a.name === typed))
      .map((job) => hit("job", `${job.name} ${metadataText(job)}`, () => goToJob(job))),
    ...summary.bills.filter(({ by }) => by !== "job").flatMap(({ by, groups }) =>
      matching(groups, ({ key }) => `${by} ${key}`)
        .map((group) => hit(by, `${group.key}: ${costOf(group)}`, () => jump({ by })))),
    ...matching(whole.waits, (wait) => `wait ${wait.label} ${Object.keys(wait.reasons)}`)
      .map((wait) => hit("wait", `${roughly(wait.from)} ${wait.label}`, () => goToWait(wait))),
    ...matching(whole.blinds.filter(isLong), ({ why }) => why)
      .map((blind) => hit("gap", blind.why, () => visit(cursorAt(middleOf(blind.from, blind.to))))),
    ...matching(picture.marks, (mark) => `${mark.kind} ${markText(mark)}`)
      .map((mark) => hit("event", `${moment(mark.at)} ${markText(mark)}`, () => goToMark(mark))),
  ];
  const [shown, more] = firstOf("found", hits, 3);
  byId("found").hidden = !hits.length;
  fill("found", [
    ...shown.map(({ kind, text, go }) => element("p", "", element("span", "soft", kind), link(text, go))), more,
  ]);
});
