# Stopped workers that an edit has made useless go after a grace. The others are counted.
node_types:
  old: {resources: {CPU: 4}, stopped: 150}
  same: {resources: {CPU: 8}, stopped: 2}
story:
  - {at: 1h, expect: {stopped: 152, problems: 0, mentions: [152 stopped workers kept for reuse]}}
  - {at: 1h, edit_node_config: old}
  - {at: 64m, expect: {stopped: 152, mentions: [150 of type old (outdated), terminated after 5m]}}
  - {at: 66m, expect: {stopped: 2, problems: 0, mentions: [2 stopped workers kept for reuse]}}
