# At the deadline the actors start on the replacements, while Ray still shows them on the old nodes too.
settings: {idle_timeout_minutes: 5}
node_types:
  w: {resources: {CPU: 8}, max_workers: 30, price_per_hour: 1}
story:
  - {at: 0s, submit: {name: a, kind: actor, resources: {CPU: 8}, count: 5}}
  - {at: 5m, fault: {kind: spot_notice, times: 5}}
  - {at: 20m, expect: {launched: 10, killed: 5}}
