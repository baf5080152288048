# Pods wait 50 minutes for a machine. With Kubernetes' defaults they keep their place, and are not asked for again.
settings: {start_timeout_s: 3600, slow_start_s: 900, idle_timeout_minutes: 1}
node_types:
  gpu: {resources: {GPU: 1}, max_workers: 4, boot: 5m}
story:
  - {at: 0s, fault: {kind: unschedulable, by: 50m}}
  - {at: 0s, submit: {resources: {GPU: 1}, count: 2, runs: 1m}}
  - {at: 45m, expect: {launched: 2, kept: {starting: 2}, mentions: [Unschedulable]}}
  - {at: 53m, expect: {waiting: {nodes_on_the_way: 2}}}
  - {at: 60m, expect: {launched: 2, finished: 2, removed: {idle: 2}, finding: type_fails}}
