# The daemon dies in the middle of a launch, and again later. Nothing is doubled, and a reason keeps its age.
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 10s, submit: {kind: actor, resources: {CPU: 1}, count: 2}}
  - {at: 10.4s, fault: {kind: daemon_crashes, for: 5s}}
  - {at: 10m, fault: {kind: daemon_crashes, for: 2m}}
  - {at: 21m, expect: {launched: 2, kept: {busy: 2}, mentions: [busy for 20m]}}
