# Nodes join their own Ray while the daemon reads another, so none is late. The one that hangs gets a new deadline.
settings: {slow_start_s: 600}
node_types:
  worker: {resources: {CPU: 1}, running: 1}
  sound: {resources: {sound: 1}, boot: 3m, max_workers: 1}
  hanging: {resources: {hanging: 1}, boot: 9h, max_workers: 1}
story:
  - {at: 0s, submit: {resources: {CPU: 1}}}
  - {at: 0s, submit: {resources: {sound: 1}}}
  - {at: 0s, submit: {resources: {hanging: 1}}}
  - {at: 1m, fault: {kind: wrong_ray, for: 1h}}
  - {at: 1h, expect: {workers: 3, problems: 1, kept: {starting: 2}, finding: cannot_act}}
  - {at: 1h15m, expect: {launched: 2, kept: {busy: 2, starting: 1}}}
  - {at: 1h17m, expect: {removed: {start_timeout: 1}, finding: slow_boot}}
