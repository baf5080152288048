# Nodes need 18 minutes, and the default deadline is 15.
settings: {idle_timeout_minutes: 1}
node_types:
  g: {resources: {CPU: 8, GPU: 1}, max_workers: 4, boot: 18m}
story:
  - {at: 0s, submit: {name: a, resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 2h, expect: {mentions: ["`start_timeout_s: 1800` under provider.tidelog.node_types.g"], finding: slow_boot}}
