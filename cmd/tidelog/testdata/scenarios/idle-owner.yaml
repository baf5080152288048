# A task leaves an actor on another node. Its own node is idle, but stays for as long as the actor does.
updaters: true
settings: {idle_timeout_minutes: 1}
node_types:
  a: {resources: {a: 1}, running: 1}
  b: {resources: {b: 1}}
story:
  - {at: 0s, submit: {resources: {a: 1}, runs: 10s, owns: {name: Counter, kind: actor, resources: {b: 1}, runs: 20m}}}
  - {at: 5m, edit_commands: a, set: {node_types.a.max_workers: 0}}
  - {at: 10m, expect: {kept: {owner: 1, busy: 1}, mentions: [its ownership of actor Counter]}}
  - {at: 24m, expect: {workers: 0, finding: over_limit}}
