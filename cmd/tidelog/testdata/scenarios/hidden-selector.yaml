# Ray does not show what the work really needs. Each type is tried with two nodes, ever more rarely.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, label_selector: {zone: z}, hide_selector: true}}
  - {at: 8m, expect: {launched: 2, workers: 0, waiting: {no_type_fits: 1}, mentions: [did_not_serve]}}
  - {at: 6h, expect: {launched: at most 7}}
  - {at: 6h, submit: {resources: {CPU: 1}, count: 10, runs: 1m}}
  - {at: 6h10m, expect: {finished: 10, finding: work_cannot_run}}
