# Every raylet dies a minute after it joins, for three hours. The pause between tries grows, and status says why.
updaters: true
settings: {max_workers: 8}
node_types:
  gpu: {resources: {CPU: 8, GPU: 8}, max_workers: 8, price_per_hour: 32, boot: 3m, setup: 2m}
story:
  - {at: 0s, fault: {kind: dies_after_joining, by: 1m}}
  - {at: 0s, submit: {name: train, resources: {GPU: 8}, count: 8, runs: 1h}}
  - {at: 1h, expect: {launched: at most 14, workers: at most 1, killed: at least 8}}
  - at: 3h
    expect:
      launched: at most 20
      workers: at most 1
      killed: at least 8
      mentions: ["PROBLEM  node type gpu has failed", "died_young"]
  - {at: 3h, expect: {finding: type_fails}}
