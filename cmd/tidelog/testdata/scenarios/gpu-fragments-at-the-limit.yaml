# Both nodes have 0.7 of a GPU free, but only the second has it on one device, and no third may be bought.
node_types:
  duo: {resources: {GPU: 2}, running: 2, max_workers: 2}
story:
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.7}}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.6}}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 1}}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.3, "node:10.0.0.4": 0.001}}}
  - {at: 1m, submit: {resources: {GPU: 0.5}, runs: 1s}}
  - {at: 1m25s, expect: {finished: 0}}
  - {at: 2m, expect: {launched: 0, finished: 1}}
