name: research
start: "2026-03-02 08:00"
settings: {idle_timeout_minutes: 5, max_workers: 30}
node_types:
  cpu: {resources: {CPU: 16}, max_workers: 12, price_per_hour: 0.68, boot: 50s}
  a10g: {resources: {CPU: 8, GPU: 1}, max_workers: 6, price_per_hour: 1.21, boot: 90s}
  a100: {resources: {CPU: 96, GPU: 8}, max_workers: 1, price_per_hour: 32.77, boot: 3m}
story:
  - {at: 5m, submit: {name: tokenize, job: nightly-etl, metadata: {team: data}, resources: {CPU: 4}, count: 44, runs: 40m}}
  - {at: 30m, submit: {name: embed, job: embed-docs, metadata: {team: search}, resources: {GPU: 1}, count: 4, runs: 50m}}
  - {at: 35m, submit: {name: Index, kind: actor, namespace: search, job: build-index, metadata: {team: search}, resources: {GPU: 1}, job_ends: 40m}}
  - {at: 90m, fault: {kind: no_capacity, type: a100, for: 20m}}
  - {at: 91m, submit: {name: train, job: finetune-7b, metadata: {team: vision}, resources: {GPU: 8}, runs: 45m}}
  - {at: 170m, submit: {name: score, job: eval-suite, metadata: {team: vision}, resources: {CPU: 8}, count: 12, runs: 25m}}
  - {at: 180m, operator: {action: remove, kept: busy, skip: 1, within: 30m, why: patching}}
  - {at: 4h}
