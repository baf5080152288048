# The replacement starts beside the doomed node although the type is at its limit, and is there when the task needs it.
node_types:
  spot: {resources: {CPU: 8}, max_workers: 1, boot: 90s}
story:
  - {at: 0s, submit: {name: train, resources: {CPU: 4}, count: 2, runs: 30m}}
  - {at: 20m, fault: {kind: spot_notice}}
  - {at: 20m10s, expect: {launched: 2, kept: {interrupted: 1, starting: 1}}}
  - {at: 21m50s, expect: {workers: 2, killed: 0, kept: {interrupted: 1, pending_demand: 1}}}
  - {at: 22m10s, expect: {workers: 1, killed: 2, kept: {busy: 1}, removed: {interrupted: 1}}}
  - {at: 52m10s, expect: {finished: 2, launched: 2}}
