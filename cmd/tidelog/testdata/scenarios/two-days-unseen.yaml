# Head and worker go down together after 10 minutes, and the daemon returns two days later.
node_types:
  gpu: {resources: {GPU: 8}, max_workers: 1, price_per_hour: 32}
story:
  - {at: 0s, submit: {name: train, resources: {GPU: 8}, count: 1}}
  - {at: 10m, fault: {kind: daemon_crashes, for: 48h}}
  - {at: 10m5s, finish: train}
  - {at: 10m10s, fault: {kind: preempted}}
  - {at: 48h20m, expect: {workers: 0}}
