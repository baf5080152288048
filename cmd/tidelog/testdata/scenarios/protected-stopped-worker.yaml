# One protected instance holds back no other. It is reported and tried less often.
node_types:
  worker: {resources: {CPU: 4}, stopped: 3, protected: 1}
story:
  - {at: 1m, edit_node_config: worker}
  - {at: 6m30s, fault: {kind: daemon_crashes, for: 5s}}
  - {at: 10m, expect: {stopped: 1, problems: 1, finding: node_stuck, mentions: [i-worker-stopped-1, OperationNotPermitted]}}
  - {at: 3h, expect: {stopped: 1, problems: 1}}
