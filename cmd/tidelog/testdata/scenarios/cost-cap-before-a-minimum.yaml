# Neither min_workers nor headroom gets a node above the cap.
settings: {max_cost_per_hour: 2, headroom: [{resources: {CPU: 4}, count: 5}]}
node_types:
  cpu: {resources: {CPU: 4}, min_workers: 3, max_workers: 9, price_per_hour: 1}
story:
  - {at: 20m, expect: {launched: 2, workers: 2, finding: headroom_unmet}}
