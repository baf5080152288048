# A set-up command hangs. One machine is preempted meanwhile, and the other reaches its deadline.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, start_timeout_s: 300}
story:
  - {at: 0s, fault: {kind: setup_hangs, times: 2}, submit: {resources: {CPU: 1}, count: 2}}
  - {at: 2m, fault: {kind: preempted}}
  - {at: 2m10s, expect: {removed: {preempted: 1}}}
  - {at: 5m10s, expect: {removed: {start_timeout: 1}, mentions: ["had been in step worker_setup_commands[0] for 4m"]}}
  - {at: 8m, expect: {kept: {busy: 2}, launched: 4}}
