# Several shapes are stuck on one node's scraps. The new nodes that stand idle meanwhile are not at fault.
settings: {max_workers: 3}
node_types:
  duo: {resources: {GPU: 2}, running: 1}
story:
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.7}}}
  - {at: 1s, submit: {kind: actor, resources: {GPU: 0.6}}}
  - {at: 10s, submit: {kind: actor, resources: {GPU: 0.45}, runs: 5m}}
  - {at: 10s, submit: {kind: actor, resources: {GPU: 0.5}, runs: 5m}}
  - {at: 10s, submit: {kind: actor, resources: {GPU: 0.55}, runs: 5m}}
  - {at: 10s, submit: {kind: actor, resources: {GPU: 0.65}, runs: 5m}}
  - {at: 10s, submit: {kind: actor, resources: {GPU: 0.7}, runs: 5m}}
  - {at: 10m, expect: {finished: 5, launched: 2, removed: {replaced: 0}}}
