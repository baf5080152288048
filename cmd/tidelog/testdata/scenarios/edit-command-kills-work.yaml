# Default settings. A set-up command is edited while ten nodes run a two-hour job, with removals paused. A busy node is updated once idle.
updaters: true
node_types:
  worker: {resources: {CPU: 8}, max_workers: 10}
story:
  - {at: 0s, submit: {name: train, resources: {CPU: 8}, count: 10, runs: 2h}}
  - {at: 50m, operator: {action: pause}}
  - {at: 51m, operator: {action: pin, kept: busy}}
  - {at: 1h, edit_commands: worker}
  - {at: 1h10m, expect: {killed: 0}}
