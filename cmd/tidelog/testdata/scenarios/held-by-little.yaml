# One object holds a GPU node, and an old request_resources holds ten others.
settings: {idle_timeout_minutes: 1}
node_types:
  a_gpu: {resources: {GPU: 8}, running: 1, price_per_hour: 32.77}
  cpu: {resources: {CPU: 4}, running: 10, price_per_hour: 0.19}
story:
  - {at: 0s, submit: {kind: objects, bytes: 5242880}, request: [{resources: {CPU: 1}, count: 40}]}
  - at: 3h
    expect:
      kept: {busy: 1, requested_resources: 10}
      mentions: ["1 object (5 MiB)", "4 of the 40 x {CPU: 1} that request_resources has asked for since 3h00m ago"]
  - {at: 3h, request: []}
  - {at: 3h1m, expect: {workers: 1, finding: held_by_objects}}
