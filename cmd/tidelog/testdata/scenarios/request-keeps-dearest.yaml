# Of two idle nodes that could each hold the request, the cheap one stays and the dear one goes.
settings: {max_workers: 4, idle_timeout_minutes: 5}
node_types:
  small: {resources: {CPU: 8}, price_per_hour: 0.4}
  huge: {resources: {CPU: 96}, price_per_hour: 4.6}
story:
  - {at: 0s, request: [{resources: {CPU: 1}, count: 8}]}
  - {at: 3m, submit: {resources: {CPU: 90}, runs: 10m}}
  - {at: 2h, expect: {workers: 1, kept: {requested_resources: 1}, mentions: ["(small,"], finding: held_by_request_resources}}
