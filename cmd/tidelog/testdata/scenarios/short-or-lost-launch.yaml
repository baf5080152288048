# Ten are asked for and three granted, the next reply is lost, and listings lag. No duplicate and no leak.
settings: {idle_timeout_minutes: 1, upscaling_speed: 100}
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 0s, fault: {kind: short_grant, times: 1, grant: 3}, submit: {resources: {CPU: 1}, count: 10, runs: 3m}}
  - {at: 0s, fault: {kind: listing_lags, for: 2m, by: 12s}}
  - {at: 0.9s, fault: {kind: lost_reply, times: 1}}
  - {at: 1m, expect: {launched: 10, kept: {busy: 10}, removed: {launch_failed: 7}}}
  - {at: 6m, expect: {launched: 10, workers: 0, finished: 10}}
