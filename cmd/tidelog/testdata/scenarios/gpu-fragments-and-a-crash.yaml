# The daemon dies while it has the scraps of a node's GPUs reserved. The next one gives them back.
node_types:
  duo: {resources: {GPU: 2}, running: 2, min_workers: 2, max_workers: 2}
story:
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.7}}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.6}}}
  - {at: 1m, submit: {kind: actor, resources: {GPU: 0.5}}}
  - {at: 1m32s, fault: {kind: daemon_crashes, for: 10s}}
  - {at: 3m, submit: {kind: actor, resources: {GPU: 1}}}
  - {at: 3m, submit: {kind: actor, resources: {GPU: 0.5}}}
  - {at: 3m, submit: {resources: {GPU: 0.4}, runs: 1s}}
  - {at: 3m10s, expect: {launched: 0, finished: 1, kept: {busy: 2}}}
