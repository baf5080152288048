# Berlin's clocks go back at 03:00 on 25 October 2026. The schedule begins at the first 02:30, and stays in force
# through the repeated hour until 04:00, two and a half hours later.
start: "2026-10-25T00:00:00Z"
settings:
  idle_timeout_minutes: 1
  schedules:
    - {days: [sun], from: "02:30", to: "04:00", zone: Europe/Berlin, set: {node_types.cpu.min_workers: 2}}
node_types:
  cpu: {resources: {CPU: 4}, max_workers: 4}
story:
  - {at: 29m, expect: {launched: 0}}
  - {at: 32m, expect: {workers: 2, kept: {min_workers: 2}}}
  - {at: 2h59m, expect: {workers: 2, launched: 2}}
  - {at: 3h2m, expect: {workers: 0}}
