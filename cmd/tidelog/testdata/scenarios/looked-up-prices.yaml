# By weight the small type would be the cheaper. A written price wins over the cloud's.
settings: {max_cost_per_hour: 3}
node_types:
  small: {resources: {CPU: 4}, max_workers: 9, cloud_price: 0.1, price_per_hour: 2}
  large: {resources: {CPU: 8}, max_workers: 9, cloud_price: 1, spot: true}
story:
  - {at: 1m, submit: {name: work, resources: {CPU: 1}, count: 4}}
  - {at: 2m, expect: {launched: 1, launched_of: {large: 1}}}
  - {at: 2m, submit: {name: more, resources: {CPU: 1}, count: 40}}
  - {at: 4m, expect: {launched: 3, launched_of: {large: 3}, waiting: {max_cost: 20}}}
