# An update fails after Ray was stopped for it. The node is started again as it was, and tried later and later.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, running: 1, min_workers: 1}
story:
  - {at: 1m, edit_commands: worker, fault: {kind: setup_fails, for: 2h}}
  - {at: 1h, expect: {launched: 0, kept: {min_workers: 1}, mentions: ["could not be updated: worker_setup_commands[0] failed"]}}
  - {at: 3h, expect: {launched: 0, kept: {min_workers: 1}, problems: 0, finding: node_stuck}}
