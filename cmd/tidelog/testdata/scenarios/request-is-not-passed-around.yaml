# A GPU type is cheaper than the plain one seems. The request moves to plain nodes once, and stays there.
settings: {idle_timeout_minutes: 1}
node_types:
  bargain: {resources: {CPU: 8, GPU: 1}, price_per_hour: 0.1, running: 2}
  dear: {resources: {CPU: 8, GPU: 1}, price_per_hour: 3}
  plain: {resources: {CPU: 16}}
story:
  - {at: 0s, request: [{resources: {CPU: 1}, count: 16}]}
  - {at: 2h, expect: {launched: 1, workers: 1, finding: held_by_request_resources}}
