# Five bundles of 0.6 add up to three GPUs, and take five.
node_types:
  four: {resources: {GPU: 4}}
  eight: {resources: {GPU: 8}}
story:
  - {at: 0s, submit: {kind: placement_group, strategy: STRICT_PACK, resources: {GPU: 0.6}, count: 5, runs: 1m}}
  - {at: 3m, expect: {finished: 1, launched_of: {four: 0, eight: 1}}}
