# The provider can grant all or nothing, so a group that cannot be had costs nothing. A task still gets its node.
node_types:
  worker: {resources: {GPU: 1}, stock: 6}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {GPU: 1}, count: 8}}
  - {at: 1h, expect: {launched: 0}}
  - {at: 1h, submit: {resources: {GPU: 1}, runs: 1m}}
  - {at: 1h2m, expect: {launched: 1, finished: 1, finding: type_fails}}
