# A group needs eight nodes and six are to be had, from a provider that cannot grant all or nothing.
settings: {idle_timeout_minutes: 0}
node_types:
  worker: {resources: {GPU: 1}, stock: 6, ignores_whole: true}
story:
  - {at: 0s, submit: {kind: placement_group, resources: {GPU: 1}, count: 8}}
  - {at: 15m, expect: {launched: at most 12}}
  - {at: 6h, expect: {launched: at most 36, waiting: {type_unavailable: 1}, mentions: [were bought for this group and given up], finding: type_fails}}
