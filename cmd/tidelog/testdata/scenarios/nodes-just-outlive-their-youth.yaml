# The cheap type's nodes always die after 11 minutes, and the tasks take 30.
# The fourth pair is launched before Ray has noticed the third deaths, and then the other type is used.
node_types:
  cheap: {resources: {CPU: 8}, price_per_hour: 1}
  dear: {resources: {CPU: 8}, price_per_hour: 3}
story:
  - {at: 0s, fault: {kind: dies_after_joining, type: cheap, by: 11m}}
  - {at: 0s, submit: {resources: {CPU: 8}, count: 2, runs: 30m}}
  - {at: 80m, expect: {finished: 2, killed: 8, launched_of: {cheap: 8, dear: 2}, finding: type_fails}}
