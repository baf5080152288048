# Half of the raylets die. A tenth of the workers go in a minute, in case it is the view that is wrong.
settings: {idle_timeout_minutes: 60}
node_types:
  worker: {resources: {CPU: 1}, running: 20}
story:
  - {at: 10s, fault: {kind: raylet_dies, times: 10}}
  - {at: 50s, expect: {kept: {recovering: 10}}}
  - {at: 1m30s, expect: {removed: {lost_contact: 2}, kept: {removal_budget: 8}}}
  - {at: 12m, expect: {removed: {lost_contact: 10}, workers: 10}}
