# A person's request is served even if it has the very shape of a type, as Ray Data's would.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 2, memory: 4294967296}, max_workers: 2}
  gpu: {resources: {CPU: 8, GPU: 8, memory: 8589934592}, max_workers: 4}
story:
  - {at: 0s, request: [{resources: {GPU: 8}}]}
  - {at: 2m, expect: {launched_of: {gpu: 1}}, request: [{resources: {CPU: 8, GPU: 8}, count: 2}]}
  - {at: 4m, expect: {launched_of: {gpu: 2}}, request: [{resources: {CPU: 8, GPU: 8, memory: 8589934592}, count: 3}]}
  - at: 6m
    expect: {launched_of: {gpu: 3}}
    request: [{resources: {CPU: 8, GPU: 8, memory: 8589934592}, count: 3}, {resources: {CPU: 2, memory: 4294967296}}]
  - {at: 10m, expect: {launched_of: {gpu: 3, cpu: 1}, kept: {requested_resources: 4}}}
