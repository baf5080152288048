# A new instance gets the IP of one that just died, whose raylet Ray still lists. They are two nodes.
node_types:
  worker: {resources: {CPU: 1}, running: 1, min_workers: 1, boot: 1s}
story:
  - {at: 1m, fault: {kind: address_reused}}
  - {at: 1m, fault: {kind: preempted}}
  - {at: 4m, expect: {launched: 1, kept: {min_workers: 1}, removed: {preempted: 1, lost_contact: 0}}}
