# `ray up` brings new commands and a new head. The workers run the commands before they rejoin, so no work lands on an
# old set-up, and Ray is not restarted on them a second time.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, running: 2, max_workers: 2, setup: 6m}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2, runs: 2m}}
  - {at: 59s, edit_commands: worker}
  - {at: 1m, fault: {kind: head_restarts}}
  - {at: 6m, expect: {kept: {recovering: 2}, finished: 0}}
  - {at: 12m, expect: {kept: {idle_timeout_not_reached: 2}, launched: 0, finished: 2, killed: 2}}
