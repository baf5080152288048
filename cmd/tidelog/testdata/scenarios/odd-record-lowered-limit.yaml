# max_workers is lowered while a launch is queued. Requests go first, then starting nodes, and a busy one stays.
settings: {idle_timeout_minutes: 60}
node_types:
  old: {resources: {CPU: 1}, running: 2}
  slow: {resources: {slow: 1}, boot: 10m}
  queued: {resources: {queued: 1}}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2}}
  - {at: 0s, submit: {resources: {slow: 1}, count: 2}}
  - {at: 30s, fault: {kind: throttled, type: queued, for: 20s}, submit: {resources: {queued: 1}, count: 2}}
  - {at: 35s, set: {max_workers: 4}}
  - {at: 1m, expect: {workers: 4, launched_of: {queued: 0}, kept: {starting: 2}, removed: {max_workers: 2}}}
  - {at: 1m, set: {max_workers: 2}}
  - {at: 2m, expect: {workers: 2, kept: {busy: 2}}}
  - {at: 2m, set: {max_workers: 1}}
  - at: 3m
    expect:
      workers: 2
      waiting: {max_workers: 4}
      mentions: ["is due to go (max_workers), and stays while it is in use"]
  - {at: 3m, expect: {finding: over_limit}}
