# Work does not wait behind gated pods while another type can serve it. Those pods go once it runs.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1, max_workers: 3}
node_types:
  reserved: {resources: {GPU: 1}, priority: 1}
  on-demand: {resources: {GPU: 1}}
story:
  - {at: 0s, fault: {kind: gated, type: reserved}}
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 10m}}
  - {at: 5m, expect: {launched_of: {reserved: 2, on-demand: 2}, kept: {busy: 2}, removed: {replaced: 1, not_needed: 1}}}
  - {at: 15m, expect: {finished: 2, workers: 0}}
