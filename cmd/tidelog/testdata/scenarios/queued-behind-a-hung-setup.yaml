# Set-ups of one type hang and take the only updater. The finding must have the nodes that are billed behind them.
updaters: true
settings: {max_concurrent_updates: 1, start_timeout_s: 1200}
node_types:
  broken: {resources: {GPU: 1}}
  sound: {resources: {CPU: 4}}
story:
  - {at: 0s, fault: {kind: setup_hangs, type: broken}}
  - {at: 0s, submit: {kind: actor, resources: {GPU: 1}}}
  - {at: 23m, submit: {kind: actor, count: 4, resources: {CPU: 4}}}
  - {at: 40m, expect: {finding: slow_boot, mentions: ["and 2 more\n"]}}
