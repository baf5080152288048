# A typo in the set-up commands. After the first wave, one machine at a time is tried, ever more rarely.
updaters: true
node_types:
  worker: {resources: {CPU: 1}}
story:
  - {at: 0s, fault: {kind: setup_fails, for: 8h}, submit: {resources: {CPU: 1}, count: 100}}
  - at: 8h
    expect: {launched: at most 46, workers: at most 1, mentions: ["worker_setup_commands[0] failed with exit status 127"]}
  - {at: 8h0m1s, edit_commands: worker}
  - {at: 8h2m, expect: {kept: {busy: at least 1}, finding: type_fails}}
