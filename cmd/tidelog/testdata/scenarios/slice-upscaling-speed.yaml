# Five slices may always be starting, as five nodes may.
node_types:
  tpu: {resources: {CPU: 8, TPU: 4, TPU-v4-32-head: 1}, slice: true, hosts: 4}
story:
  - {at: 0s, submit: {resources: {TPU-v4-32-head: 1}, count: 7}}
  - {at: 10s, expect: {launched: 20}}
  - {at: 3m, expect: {launched: 28, kept: {busy: 7}}}
