# A GPU node that was busy covered a request for CPUs. Once it is idle, a cheap node takes over, and only then does it go.
settings: {idle_timeout_minutes: 1}
node_types:
  cpu: {resources: {CPU: 8}, price_per_hour: 0.2}
  gpu: {resources: {CPU: 8, GPU: 1}, price_per_hour: 3, running: 1}
story:
  - {at: 0s, submit: {resources: {GPU: 1}, runs: 5m}, request: [{resources: {CPU: 1}, count: 6}]}
  - {at: 0s, submit: {resources: {TPU: 1}}}
  - {at: 4m, expect: {launched: 0}}
  - {at: 6m20s, expect: {launched_of: {cpu: 1}, kept: {requested_resources: 1, starting: 1}}}
  - {at: 1h, expect: {launched: 1, workers: 1, removed: {idle: 1}, mentions: ["(cpu, 10.0.0.4) is kept: requested_resources"], finding: work_cannot_run}}
