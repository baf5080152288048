# A launch's reply is lost and the limit cancels its node, which joins and takes the work before any listing has it.
node_types:
  worker: {resources: {CPU: 1}, boot: 5s}
story:
  - {at: 0s, fault: {kind: lost_reply, for: 5m}}
  - {at: 0s, fault: {kind: listing_lags, for: 5m, by: 20s}, submit: {resources: {CPU: 1}, runs: 10m}}
  - {at: 1s, set: {max_workers: 0}}
  - {at: 12m, expect: {launched: 1, finished: 1, workers: 0, finding: over_limit}}
