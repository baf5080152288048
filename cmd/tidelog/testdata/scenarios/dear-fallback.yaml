# One refusal of the small type puts a small actor on a huge node.
settings: {max_workers: 4}
node_types:
  small: {resources: {CPU: 8}, price_per_hour: 0.4}
  huge: {resources: {CPU: 192}, price_per_hour: 9.6}
story:
  - {at: 0s, fault: {kind: no_capacity, type: small, times: 1}}
  - {at: 0s, submit: {kind: actor, resources: {CPU: 2}}}
  - {at: 8h, expect: {workers: 1, mentions: [launched because type small was refused for capacity, 2 of 192 CPU], finding: dear_stand_in}}
