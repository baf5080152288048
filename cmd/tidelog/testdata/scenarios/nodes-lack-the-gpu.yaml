# The preferred type's nodes join without the GPU that the file promises. Two are bought, and then the other type.
settings: {idle_timeout_minutes: 1}
node_types:
  cheap: {resources: {CPU: 4, GPU: 1}, shows: {resources: {GPU: 0}}, priority: 1}
  sound: {resources: {CPU: 4, GPU: 1}}
story:
  - {at: 0s, submit: {resources: {GPU: 1}, runs: 1m}}
  - {at: 10m, expect: {finished: 1, launched_of: {cheap: 2, sound: 1}}}
  - {at: 1h, submit: {resources: {GPU: 1, CPU: 1}, count: 5, runs: 1m}}
  - {at: 2h, expect: {finished: 6, launched_of: {cheap: 2}}}
