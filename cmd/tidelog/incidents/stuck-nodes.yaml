# After a large job, 13 workers hang in their set-up while 17 sit idle, and one more stays busy with no
# job running. Each must go when it can, and `why` must name what holds the last one.
start: "2026-03-02 02:00"
updaters: true
settings: {idle_timeout_minutes: 1, upscaling_speed: 100, max_workers: 30}
node_types:
  cpu_worker: {resources: {CPU: 8}, max_workers: 30, price_per_hour: 0.38, boot: 45s, setup: 40s}
story:
  - {at: 0s, fault: {kind: setup_hangs, times: 13}}
  - {at: 0s, submit: {name: Cache, namespace: etl, kind: actor, resources: {CPU: 1}, job_ends: 12m}}
  - {at: 0s, submit: {name: embed, resources: {CPU: 1}, count: 480, runs: 150s}}
  - at: 6m
    expect:
      kept: {starting: 13, busy: 17}
      mentions: ["has been in step worker_setup_commands[0]"]
  - at: 14m
    expect: {finished: 480, workers: 1, removed: {not_needed: 13, idle: 16}}
  - at: 53m
    expect:
      kept: {busy: 1}
      mentions: ["actor Cache (detached) of job 01000000, which ended 41m ago"]
  - {at: 55m, operator: {action: remove, kept: busy, force: true, why: left over from the night's job}}
  - {at: 56m, expect: {workers: 0, launched: 30, removed: {operator: 1}, killed: 1, finding: type_fails}}
