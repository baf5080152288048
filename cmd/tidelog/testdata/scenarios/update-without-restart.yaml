# With no_restart an update ends no work, so it does not wait.
updaters: true
no_restart: true
node_types:
  worker: {resources: {CPU: 1}, running: 2}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2}}
  - {at: 1m, edit_commands: worker}
  - {at: 1m10s, expect: {kept: {updating: 2}}}
  - {at: 2m, expect: {kept: {busy: 2}}}
