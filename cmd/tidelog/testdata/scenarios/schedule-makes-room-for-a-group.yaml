# A group's nodes were given up, as only six of eight were to be had. A schedule that raises the limit has the group
# tried again at once, as an edit would.
start: "2026-03-02T00:00:00Z"
settings:
  idle_timeout_minutes: 0
  schedules:
    - {from: "06:00", to: "12:00", zone: UTC, set: {node_types.worker.max_workers: 12}}
node_types:
  worker: {resources: {GPU: 1}, max_workers: 8, stock: 6, ignores_whole: true}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {GPU: 1}, count: 8}}
  - {at: 5h50m, stock: {worker: 8}}
  - {at: 5h59m, expect: {workers: 0, waiting: {type_unavailable: 1}}}
  - {at: 6h5m, expect: {workers: 8, finding: type_fails}}
