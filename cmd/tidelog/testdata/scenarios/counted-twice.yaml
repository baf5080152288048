# 64 actors need 64 nodes, and still show as waiting just after their nodes join.
settings: {upscaling_speed: 1000}
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 0s, fault: {kind: stale_demand, by: 3s}, submit: {kind: actor, resources: {CPU: 1}, count: 64}}
  - {at: 5m, expect: {launched: 64, kept: {busy: 64}}}
