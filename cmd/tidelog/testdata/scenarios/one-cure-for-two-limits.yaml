# Two kinds of work wait at the limits of two types. The cure must raise both.
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 1}
  gpu: {resources: {GPU: 1}, max_workers: 1}
story:
  - {at: 0s, submit: {kind: actor, count: 2, resources: {CPU: 4}}}
  - {at: 0s, submit: {kind: actor, count: 3, resources: {GPU: 1}}}
  - at: 20m
    expect:
      finding: work_waits
      mentions: ["`max_workers: 2` under available_node_types.cpu and `max_workers: 3` under available_node_types.gpu"]
