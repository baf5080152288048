# The other node has room for the work, so nothing is bought.
node_types:
  spot: {resources: {CPU: 8}, max_workers: 4, running: 2}
story:
  - {at: 0s, submit: {name: serve, resources: {CPU: 2}, count: 2, strategy: SPREAD}}
  - {at: 1m, fault: {kind: spot_notice}}
  - {at: 5m, expect: {launched: 0, workers: 1, killed: 1, removed: {interrupted: 1}}}
