# No type fits a request, which has no job to cancel. The cure must have the command that withdraws it.
node_types:
  worker: {resources: {CPU: 4}}
story:
  - {at: 0s, request: [{resources: {GPU: 1}}]}
  - {at: 5m, expect: {finding: work_cannot_run, mentions: ["request_resources(bundles=[])"]}}
