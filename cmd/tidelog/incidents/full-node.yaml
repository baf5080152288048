# A node has all of its 8 CPUs in use, so Ray reports none as available, while 79 more trials wait.
# The node is busy, not idle, and the cluster grows.
start: "2026-03-02 02:00"
settings: {idle_timeout_minutes: 1, max_workers: 20}
node_types:
  worker: {resources: {CPU: 8}, running: 1, price_per_hour: 0.38, boot: 60s}
story:
  - {at: 0s, submit: {name: trial, resources: {CPU: 8}, count: 80, runs: 5m}}
  - {at: 30s, expect: {kept: {busy: 1, starting: 5}, waiting: {max_workers: 79}}}
  - at: 4m30s
    expect:
      kept: {busy: 20}
      mentions: ["the cluster's max_workers is 20"]
  - {at: 30m, expect: {finished: 80, killed: 0, launched: 19, workers: 0}}
