# A new image does not reach workers that stay busy, and `status` says so.
node_types:
  worker: {resources: {CPU: 1}, max_workers: 2}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2}}
  - {at: 5m, edit_node_config: worker}
  - {at: 10m, expect: {workers: 2, killed: 0, problems: 0, mentions: [an old node_config is still on 2 nodes, "consolidate: true"]}}
