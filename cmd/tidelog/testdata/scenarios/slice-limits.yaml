# Minimums, maximums, a schedule and the cost cap all count a slice as one, and the answers quote them so.
start: "2026-03-02T07:00:00Z"
settings:
  max_workers: 4
  idle_timeout_minutes: 1
  max_cost_per_hour: 37
  schedules:
    - {days: [mon], from: "07:10", to: "07:20", zone: UTC, set: {node_types.tpu.min_workers: 2}}
node_types:
  cpu: {resources: {CPU: 4, plain: 1}, price_per_hour: 1}
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4, min_workers: 1, max_workers: 2, price_per_hour: 12}
story:
  - {at: 5m, expect: {workers: 4, kept: {min_workers: 4}, mentions: ["has min_workers 1", "price_per_hour is 12"]}}
  - {at: 15m, expect: {workers: 8, mentions: ["has min_workers 2, by the schedule"]}}
  - {at: 25m, expect: {workers: 4, launched: 8}}
  - {at: 26m, submit: {name: heads, resources: {TPU-v4-32-head: 1}, count: 4}}
  - at: 30m
    expect: {workers: 8, waiting: {max_workers_per_type: 2}, mentions: ["its max_workers is 2", "max_workers: 4"]}
  - {at: 31m, set: {node_types.tpu.max_workers: 4}}
  - {at: 35m, expect: {workers: 12, waiting: {max_cost: 1}, mentions: ["workers take $36.00, and this $12.00 more"]}}
  - {at: 36m, submit: {resources: {plain: 1}, count: 2}}
  - {at: 38m, set: {max_cost_per_hour: 100}}
  - {at: 40m, expect: {workers: 13, launched_of: {cpu: 1}, waiting: {max_workers: 2}}}
  - {at: 41m, finish: heads}
  - {at: 45m, expect: {workers: 6}}
