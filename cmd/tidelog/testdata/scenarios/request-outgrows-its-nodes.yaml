# A request grows beyond the small nodes that fill the limit, and later a group needs what they cannot give.
settings: {max_workers: 3}
node_types:
  small: {resources: {CPU: 4}, priority: 1}
  big: {resources: {CPU: 64}}
story:
  - {at: 0s, request: [{resources: {CPU: 1}, count: 12}]}
  - {at: 2m, expect: {launched_of: {small: 3}}}
  - {at: 3m, request: [{resources: {CPU: 1}, count: 70}]}
  - {at: 6m, expect: {launched_of: {small: 3, big: 1}, removed: {replaced: 1}}}
  - {at: 10m, submit: {kind: placement_group, resources: {CPU: 4}, count: 20, runs: 1m}}
  - {at: 13m, expect: {launched: 5, finished: 1}}
