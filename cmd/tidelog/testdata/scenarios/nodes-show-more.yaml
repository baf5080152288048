# Only a living node shows the accelerator's model and the zone. That makes its type eligible.
node_types:
  gpu: {resources: {GPU: 1}, shows: {resources: {"accelerator_type:A100": 1}, labels: {zone: b}}, running: 1}
story:
  - {at: 1m, submit: {resources: {GPU: 1, "accelerator_type:A100": 0.001}, label_selector: {zone: b}, count: 3}}
  - {at: 5m, expect: {launched: 2, kept: {busy: 3}}}
