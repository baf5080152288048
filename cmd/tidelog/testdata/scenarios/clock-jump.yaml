# The wall clock jumps a day ahead, and the idle timeout runs on as before.
settings: {idle_timeout_minutes: 5}
node_types:
  worker: {resources: {CPU: 1}, running: 1}
story:
  - {at: 1m, fault: {kind: clock_jumps, by: 24h}}
  - {at: 4m59s, expect: {workers: 1}}
  - {at: 5m1s, expect: {workers: 0}}
