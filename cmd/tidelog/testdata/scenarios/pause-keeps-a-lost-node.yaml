# Ray has lost a node, and a pause keeps it on the bill. The finding must have that node.
node_types:
  worker: {resources: {CPU: 4}, running: 1}
story:
  - {at: 10s, operator: {action: pause, only: removals}}
  - {at: 1m, fault: {kind: raylet_dies}}
  - {at: 70m, expect: {workers: 1, finding: paused, mentions: ["removals are paused, which keeps i-"]}}
