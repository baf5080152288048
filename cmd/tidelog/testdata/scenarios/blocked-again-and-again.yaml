# Pods that can never be scheduled go as unneeded long before their start deadline. That counts against their type.
settings: {idle_timeout_minutes: 0}
node_types:
  dying: {resources: {CPU: 16}, max_workers: 6, priority: 1}
  blocked: {resources: {CPU: 8}, max_workers: 6}
story:
  - {at: 0s, fault: {kind: unschedulable, type: blocked}}
  - {at: 0s, fault: {kind: preempted_after_joining, type: dying, by: 30s}}
  - {at: 1s, request: [{resources: {CPU: 3}, count: 6}]}
  - {at: 2h, expect: {launched: at most 45, killed: 0, finding: type_fails}}
