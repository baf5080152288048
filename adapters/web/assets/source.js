// Where answers come from: the server, or the data inside a report.

/** @returns {Source} */
function serverSource() {
  let server = "";
  /** @param {string} what @param {Record<string, string | number | boolean>} query */
  async function ask(what, query) {
    const pairs = Object.entries({ ...query, server }).map(([key, value]) => [key, String(value)]);
    const response = await fetch(`api/${what}?${new URLSearchParams(pairs)}`).catch(() => {
      throw new Error("tidelog ui does not answer; is it still running?");
    });
    const anotherServer = 409;
    if (response.status === anotherServer) loadAgain();
    if (!response.ok) throw new Error((await response.text()).trim());
    return response.json();
  }
  return {
    async open(version = "") {
      const opening = await ask("overview", { version });
      server = opening.server;
      return opening;
    },
    detail: (from, to) => ask("detail", { from, to }),
    why: (node, at) => ask("why", { node, at }),
    waiting: (at, all) => ask("waiting", { at, all }),
  };
}

/** Returns the answers just before and just after a time. @template {Answer} T @param {T[]} answers @param {Time} at */
function around(answers, at) {
  const before = lastBefore(answers, at, (answer) => answer.at);
  return [answers[before], answers[before + 1]].filter(Boolean);
}

/** Gives another time to an answer that holds then too. @template {Answer} T @param {T} answer @param {Time} at */
function restamped(answer, at) {
  return isRepeated(at) || answer.at === at ? answer : { ...answer, at, seq: undefined };
}

/** @param {string} encoded @returns {Promise<Source>} */
async function reportSource(encoded) {
  const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  /** @type {Written} */
  const report = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return {
    open: async () => report,
    async waiting(at) {
      const near = around(report.waitings, at);
      const found = near.find(({ phase }) => phase.from <= at && at < phase.to);
      if (!found) return { ...near[0], elsewhere: true };
      return found.demands.length ? found : restamped(found, at);
    },
    // An answer from the spell under the cursor is preferred, because one from another has another reason.
    async why(node, at) {
      const [near, lane] = [around(report.whys[node] ?? [], at), lanesById.get(node)];
      if (!near.length) throw new Error("This report has no explanation of this node.");
      if (lane?.end && near[0].at >= lane.end) return restamped(near[0], at);
      /** @param {NodeAnswer} why */
      const alike = (why) => lane && spellAt(lane, why.at) === spellAt(lane, at) && blindAt(why.at) === blindAt(at);
      near.sort((a, b) => Math.abs(a.at - at) - Math.abs(b.at - at));
      return near.find(alike) ?? { ...near[0], elsewhere: near[0].at !== at };
    },
  };
}
