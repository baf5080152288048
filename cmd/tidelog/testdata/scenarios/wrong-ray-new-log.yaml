# A new log beside another cluster's Ray finds workers that this Ray does not know. It leaves them alone.
updaters: true
node_types:
  worker: {resources: {CPU: 1}, running: 2}
story:
  - {at: 0s, submit: {resources: {CPU: 1}, count: 2}, fault: {kind: wrong_ray}}
  - {at: 1h, expect: {workers: 2, launched: 0, problems: 1, finding: cannot_act}}
