# The second type's pods turn out to be queued too, long after the idle timeout. The first type's keep their place meanwhile.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1, blocked_timeout_s: 120}
node_types:
  reserved: {resources: {GPU: 1}, max_workers: 4, priority: 1}
  on-demand: {resources: {GPU: 1}, max_workers: 4}
story:
  - {at: 0s, fault: {kind: unschedulable, by: 40m}}
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 39m, expect: {launched: 4, kept: {starting: 4}}}
  - {at: 50m, expect: {launched: 4, finished: 2, workers: 0, finding: type_fails}}
