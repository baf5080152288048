# What is left of two GPUs adds up to room for a third actor, but neither device has it.
node_types:
  duo: {resources: {GPU: 2}, running: 1}
story:
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.7}}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 0.6}}}
  - {at: 1m, submit: {kind: actor, resources: {GPU: 0.5}}}
  - {at: 1m25s, expect: {launched: 0, waiting: {fits_existing: 1}}}
  - {at: 3m, expect: {launched: 1, kept: {busy: 2}, waiting: {fits_existing: 0}}}
