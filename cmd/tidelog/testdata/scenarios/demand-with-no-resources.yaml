# Actors without resources wait for a label that only workers have. One worker lets them all run.
node_types:
  worker: {resources: {CPU: 4}, labels: {role: worker}}
story:
  - {at: 0s, submit: {kind: actor, count: 50, label_selector: {role: worker}}}
  - {at: 10s, expect: {waiting: {nodes_on_the_way: 50}}}
  - {at: 1m, expect: {launched: 1, kept: {busy: 1}}}
