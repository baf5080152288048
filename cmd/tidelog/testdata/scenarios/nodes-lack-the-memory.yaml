# The only type's nodes have less memory than the file says. The work is reported with what they showed.
settings: {idle_timeout_minutes: 1}
node_types:
  worker: {resources: {CPU: 4, memory: 64}, shows: {resources: {memory: 60}}}
story:
  - {at: 0s, submit: {resources: {memory: 62}}}
  - at: 6h
    expect:
      launched: 2
      workers: 0
      problems: 1
      waiting: {no_type_fits: 1}
      mentions: ["memory: has 60, needs 62, going by what its nodes showed"]
  - {at: 6h, expect: {finding: work_cannot_run}}
