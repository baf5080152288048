# With the plain type at its limit, neither the headroom nor a task whose place it would take gets a GPU node.
settings: {idle_timeout_minutes: 1, headroom: [{resources: {CPU: 4}}]}
node_types:
  c: {resources: {CPU: 8}, max_workers: 4, price_per_hour: 1}
  g: {resources: {CPU: 8, GPU: 1}, max_workers: 4, price_per_hour: 20}
story:
  - {at: 0s, submit: {name: a, resources: {GPU: 1}, runs: 5m}}
  - {at: 20m, submit: {name: b, resources: {CPU: 8}, count: 4, runs: 60m}}
  - {at: 70m, expect: {launched_of: {g: 1}, finding: headroom_unmet}}
