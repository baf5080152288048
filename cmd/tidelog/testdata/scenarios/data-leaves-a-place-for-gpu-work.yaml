# Ray Data's echo of the plain type would fill every place in the cluster. Work that waits for a GPU goes first.
settings: {idle_timeout_minutes: 1, max_workers: 3}
node_types:
  cpu: {resources: {CPU: 2}, labels: {kind: cpu}, max_workers: 3}
  gpu: {resources: {GPU: 1}, max_workers: 1}
story:
  - {at: 0s, submit: {name: read, ray_data: true, resources: {CPU: 2}, label_selector: {kind: cpu}, count: 3, runs: 10m}}
  # This stage never gets to run, so the job goes on asking.
  - {at: 0s, submit: {name: wait, ray_data: true, resources: {licence: 1}}}
  - {at: 15m, expect: {workers: 3, kept: {requested_resources: 3}}}
  - {at: 15m, submit: {name: infer, resources: {GPU: 1}, runs: 5m}}
  - {at: 19m, expect: {launched_of: {cpu: 3, gpu: 1}, kept: {busy: 1}, removed: {idle: 1}, workers: 3, finding: work_cannot_run}}
