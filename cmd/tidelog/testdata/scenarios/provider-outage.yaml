# Listing fails for five minutes from the start. Nothing is launched or removed, and scaling resumes unaided.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2}, running: 2}
  gpu: {resources: {GPU: 1}}
story:
  - {at: 0s, fault: {kind: listing_fails, for: 5m}, submit: {resources: {GPU: 1}, runs: 1h}}
  - {at: 4m, expect: {workers: 2, launched: 0, waiting: {stale_view: 1}, mentions: [overloaded]}}
  - {at: 7m, expect: {workers: 1, launched: 1, removed: {idle: 2}}}
  - {at: 8m, fault: {kind: throttled, for: 5m}}
  - {at: 9m, submit: {resources: {GPU: 1}, runs: 1h}}
  - {at: 12m, expect: {launched: 1, kept: {stale_view: 1}, mentions: [RequestLimitExceeded]}}
  - {at: 15m, expect: {launched: 2, kept: {busy: 2}}}
