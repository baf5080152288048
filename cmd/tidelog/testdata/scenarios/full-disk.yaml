# With no log there is no action, and scaling resumes once there is room.
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 10s, fault: {kind: disk_full, for: 5m}, submit: {resources: {CPU: 1}}}
  - {at: 5m, expect: {launched: 0}}
  - {at: 7m, expect: {launched: 1, kept: {busy: 1}}}
