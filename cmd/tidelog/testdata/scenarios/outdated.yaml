# A changed node_config replaces the idle node at once, and the busy one after the grace period.
# Changed commands only update the idle node in place.
updaters: true
settings: {idle_timeout_minutes: 60, outdated_grace_s: 600}
node_types:
  worker: {resources: {CPU: 1}, running: 2}
story:
  - {at: 0s, submit: {resources: {CPU: 1}}}
  - {at: 1m, edit_commands: worker}
  - {at: 1m10s, expect: {kept: {updating: 1, busy: 1}}}
  - {at: 3m, expect: {workers: 2, launched: 0, kept: {busy: 1}, mentions: ["the update waits, as it restarts Ray: busy"]}}
  - {at: 3m, edit_node_config: worker}
  - {at: 12m, expect: {removed: {outdated: 1}, mentions: [it is due to go (outdated), it goes as soon as its work ends]}}
  - {at: 15m, expect: {removed: {outdated: 2}, launched: 1, kept: {busy: 1}, killed: 1}}
