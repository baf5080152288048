// Where answers come from: the server, or the data inside a report.

function serverSource() {
  async function ask(what, query = {}) {
    const response = await fetch(`api/${what}?${new URLSearchParams(query)}`).catch(() => {
      throw new Error("tidelog ui does not answer; is it still running?");
    });
    if (!response.ok) throw new Error((await response.text()).trim());
    return response.json();
  }
  return {
    picture: (after = "") => ask("picture", { after }),
    detail: (since, until) => ask("detail", { since, until }),
    why: (lane, at) => ask("why", { node: lane.id, at }),
    waiting: (at) => ask("waiting", { at }),
    audit: () => ask("audit"),
  };
}

async function reportSource(encoded) {
  const bytes = Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0));
  const report = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const timeOf = (answer) => answer.at;
  return {
    picture: async () => report.picture,
    audit: async () => report.audit,
    async waiting(at) {
      const found = report.waitings[Math.max(0, lastBefore(report.waitings, at, timeOf))];
      return found.demands.length ? found : { ...found, at };
    },
    // An answer from the spell under the cursor is preferred, because one from another has another reason.
    async why(lane, at) {
      const whys = report.whys[lane.id] ?? [];
      const before = lastBefore(whys, at, timeOf);
      const near = [whys[before], whys[before + 1]].filter(Boolean);
      if (!near.length) throw new Error("This report has no explanation of this node.");
      return near.find((why) => spellAt(lane, why.at) === spellAt(lane, at)) ?? { ...near[0], elsewhere: true };
    },
  };
}
