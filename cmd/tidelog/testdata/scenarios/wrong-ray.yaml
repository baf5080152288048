# The daemon is pointed at another cluster's Ray for a while. It only watches, and the work runs on.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, running: 2}
  spare: {resources: {spare: 1}}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2}}
  - {at: 1m, fault: {kind: wrong_ray, for: 1h}}
  - {at: 2m, set: {node_types.spare.min_workers: 1}}
  - {at: 1h, expect: {workers: 2, launched: 0, problems: 1, mentions: ["this Ray may not be the cluster's own"]}}
  - {at: 1h5m, expect: {kept: {head: 1, busy: 2, min_workers: 1}, launched: 1, problems: 0, finding: cannot_act}}
