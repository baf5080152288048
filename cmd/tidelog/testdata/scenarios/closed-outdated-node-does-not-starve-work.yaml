# The only node is outdated and runs a task without end. It is reopened, as nothing else could serve the next task.
settings: {consolidate: true}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 1}
story:
  - {at: 0s, submit: {name: endless, resources: {CPU: 1}}}
  - {at: 2m, edit_node_config: cpu}
  - {at: 3m, submit: {name: next, resources: {CPU: 1}, runs: 1m}}
  - {at: 4m, expect: {closed: 1, finished: 0}}
  - {at: 14m, expect: {closed: 0, finished: 1, killed: 0}}
