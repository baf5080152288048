# Ray does not report the selector of an actor that runs. The replacement has the label all the same.
settings: {idle_timeout_minutes: 1}
node_types:
  c: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1}
  g: {resources: {CPU: 8, GPU: 1}, labels: {k: g}, max_workers: 4, price_per_hour: 5}
story:
  - {at: 0s, submit: {name: a, kind: actor, resources: {CPU: 2}, label_selector: {k: g}}}
  - {at: 5m, fault: {kind: spot_notice, type: g}}
  - {at: 6m30s, expect: {launched_of: {g: 2}}}
  - {at: 12m, expect: {workers: 1, killed: 1}}
