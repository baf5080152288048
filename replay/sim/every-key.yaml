# A scenario with every key that a scenario file can have. Only node_types and story are required.
#
#   tidelog simulate --example > mine.yaml
#   tidelog simulate mine.yaml
#
# Lengths of time are written as 90s, 30min, 1.5h or 1d12h. A story may last 62 days, with 20,000 workers and a
# million copies in one submit.

name: every-key              # the cluster's name; by default the file's
start: "2026-03-02 02:00"    # any time that --at takes, except @N; by default the story ends now
seed: 0                      # fixes Ray's random choices; with 0, the node that joined first wins a tie
ray_interval: 1s             # between views of Ray, 100ms to 10s; by default 250ms, and up to 5s in a long story
updaters: true               # nodes are set up and recovered, as over SSH; by default they start Ray themselves
no_restart: false            # true: an update in place leaves Ray running; needs updaters
liveness_check: true         # false: a node that Ray has lost is left alone
pooled_gpus: false           # true: a node's GPUs are one sum; by default a fraction must fit one device

# The keys of `tidelog replay --set`, with the meanings that they have in a config. "none" unsets an optional one.
settings:
  max_workers: 20
  upscaling_speed: 1
  idle_timeout_minutes: 1
  heartbeat_timeout_s: 30
  start_timeout_s: 900
  slow_start_s: none
  blocked_timeout_s: 30
  vanish_timeout_s: 30
  settle_window_s: 1.25
  list_interval_s: 5
  backoff_min_s: 10
  backoff_max_s: 900
  outdated_grace_s: none
  over_limit_grace_s: none
  removal_budget_percent: 10
  max_launch_batch: 100
  max_concurrent_launches: 10
  max_concurrent_updates: 100
  conserve_gpu_nodes: true
  consolidate: false
  max_node_age_s: none
  return_to_preferred_s: none
  leak_expiry_s: 120
  request_expiry_s: none
  max_cost_per_hour: 250
  max_resources: {GPU: 8}
  headroom: []               # such as [{resources: {GPU: 1}, count: 2}]
  schedules:
    - {days: [sat, sun], from: "08:00", to: "19:00", zone: UTC, set: {idle_timeout_minutes: 30}}

node_types:
  cpu:
    # What the config says of the type.
    resources: {CPU: 8}
    labels: {zone: a}
    subnets: [a, b]
    min_workers: 1
    max_workers: 6
    idle_timeout_s: 60
    start_timeout_s: 600
    priority: 0
    price_per_hour: 0.40
    # What the cloud does with it.
    boot: 30s                # from the launch until the machine runs; this is the default
    setup: 20s               # how long the set-up commands take, with updaters; this is the default
    running: 1               # nodes that are up at the start
    largest_call: 50         # a launch of more instances is refused
    stopped: 2               # workers that are stopped at the start; the cloud starts none of them again
    protected: 0             # how many of those cannot be terminated
  gpu:
    resources: {CPU: 8, GPU: 1}
    max_workers: 4
    # Where the nodes differ from the config. An amount of 0, or a label of "", is one that they lack.
    # With shows, the type's own resources may be left out.
    shows: {resources: {CPU: 16}, labels: {disk: ssd}}
    stock: 4                 # how many can exist at once; a launch gets what is left, or none if it needs them all
    ignores_whole: false     # true: even a launch that needs them all gets what is left
    is_quota: false          # true: any launch of more than is left is refused, as under a quota
    cloud_price: 1.20        # what a look-up of the price finds; a price_per_hour wins
    spot: true               # that price is a spot price
  tpu:
    resources: {TPU: 4, TPU-v4-16-head: 1}
    max_workers: 1
    price_per_hour: 12
    hosts: 2                 # a worker is a replica of this many hosts, granted whole
    # The hosts are one TPU slice. min_workers, max_workers and price_per_hour then count slices, while running, stock
    # and the counts of expect count hosts. Only the first host has the TPU-…-head resource, all have one named after
    # the slice (tpu-1), and the end of any host ends them all.
    slice: true

# The entries are in order of time, and the last one ends the run. An entry may have several of the keys below.
# What is at 0s happens before the daemon starts, so operator, break_config and expect belong later.
story:
  # submit gives Ray work. It is placed first come, first served, by Ray's default policy. The head has no CPUs.
  - at: 0s
    submit:
      name: train
      kind: task             # the default; or actor, placement_group, objects or driver
      resources: {CPU: 1}    # of one copy; node:10.0.0.3 would tie it to the first worker
      count: 16              # copies, or the bundles of a group
      runs: 3m               # how long each copy runs; without it, until a finish
      strategy: SPREAD       # for a group also PACK, STRICT_PACK or STRICT_SPREAD
      label_selector: {zone: a}
      hide_selector: false   # true: the work obeys its selector, and Ray's demand does not show it
      ray_data: false        # true: a stage of Ray Data, which shows one waiting copy and calls request_resources
      job: nightly           # a submission id, which several submits may share
      metadata: {team: vision}
  - at: 5s
    submit:
      name: Cache
      kind: actor
      resources: {CPU: 1}
      namespace: etl         # makes it a named actor
      job_ends: 2m           # its job ends this long after the submit, and leaves it behind
      still_used: false      # true: it is still called after that, so leak_expiry_s spares it
  - at: 10s
    submit: {name: model, kind: actor, resources: {GPU: 1}, app: shop}   # app: a Serve application
  - at: 15s
    submit:
      name: loader
      resources: {CPU: 1}
      runs: 30s
      # When it has run, each copy leaves an actor or objects on another node. Its own node is then their owner,
      # and they end with it.
      owns: {name: shards, kind: objects, bytes: 1000000, runs: 2m}

  # expect checks the moment, and a miss makes simulate exit 1. A count may be "at most 3" or "at least 3".
  - at: 2m
    expect:
      workers: 4                        # instances on the bill
      launched: 3                       # instances that launches have made
      launched_of: {gpu: 1}             # the same by type
      launched_in: {a: at least 1}      # and by subnet
      stopped: 2                        # stopped workers that are left
      closed: 0                         # workers that are closed to new work
      kept: {busy: at least 3}          # nodes by reason code
      waiting: {max_workers: 0}         # copies of demand by reason code
      problems: 0                       # what `status --check` would fail for
      finding: none                     # the code of the first finding of `why`
      mentions: [Serve app shop]        # texts that `why` or `status` must give

  # request replaces what request_resources asks for, and [] clears it.
  - {at: 6m, request: [{resources: {CPU: 1}, count: 16}]}
  - {at: 8m, request: []}

  # operator runs a command. Its node is the oldest worker.
  - at: 9m
    operator:
      action: pin            # or unpin, remove, pause or resume
      kept: busy             # only a worker that is kept for this reason
      skip: 0                # pass over this many workers
      for: 1m                # as --for
      why: a core dump       # as --why
  - {at: 11m, operator: {action: pause, only: launches, for: 30s}}   # only: launches or removals
  - {at: 12m, operator: {action: remove, kept: min_workers, within: 5m, force: false}}   # as --within and --force

  # These edit the config.
  - {at: 15m, break_config: "line 3: bad indentation"}   # an edit that is refused, with its error
  - {at: 16m, set: {node_types.cpu.max_workers: 5}}
  - {at: 17m, edit_commands: cpu}                        # the type's nodes need an update
  - {at: 19m, edit_node_config: tpu}                     # the type's nodes are outdated

  - {at: 20m, finish: model}                             # ends the work of that name
  - {at: 21m, stock: {gpu: 0}}                           # the newest instances above it get a two-minute notice

  # A fault of these kinds strikes at once, the oldest workers first. times is how many, by default one.
  #   preempted                the cloud ends the machine
  #   spot_notice              the same after a notice, whose length is by (2m)
  #   vanishes                 the machine ends, and is no longer listed
  #   delisted                 it is taken off worker_ips, and runs on
  #   drained                  someone else drains it in Ray, with a deadline by ahead or with none
  #   raylet_dies              Ray ends on it, and the machine stays
  #   head_restarts            a new head starts, which knows no worker
  #   stranger_joins           a node that the provider does not list joins, and stays for the length of for
  #   daemon_crashes           the daemon is away for the length of for
  #   daemon_stops             the same after an orderly stop
  #   clock_jumps              the head's clock jumps by the length of by, which may be negative
  #
  # The others last for good, unless times or for limits them.
  #   listing_fails            listings fail
  #   listing_lags             listings show the cloud as it was by ago
  #   throttled                calls to the provider are throttled
  #   no_capacity              launches are refused for capacity
  #   refused                  launches are refused as bad requests
  #   short_grant              a launch gets only grant workers
  #   lost_reply               a launch is granted, and its reply is lost
  #   terminate_fails          calls to terminate fail
  #   prices_denied            prices may not be looked up
  #   slow_boot                a boot takes by longer
  #   unschedulable            an instance waits for a machine, for the length of by or else for good
  #   gated                    the same behind a scheduling gate
  #   taken_back               an instance is granted, and ends for want of capacity while it boots
  #   address_reused           a new instance gets the address of one that has ended
  #   setup_hangs              the set-up commands hang; needs updaters
  #   setup_fails              they fail
  #   dies_after_joining       the raylet ends by after each join
  #   preempted_after_joining  the machine does
  #   ray_down                 Ray's head does not answer
  #   stale_demand             Ray reports placed work as waiting for the length of by
  #   task_races_drain         a task lands on a node just as it is drained
  #   restarts_in_drain        a raylet restarts just as it is drained
  #   owners_unknown           what a node owns cannot be looked up, so an idle drain is refused
  #   cannot_resize            Ray lacks the call that closes and reopens nodes
  #   resize_fails             that call gets no answer
  #   wrong_ray                the daemon reaches another cluster's empty head, while the real one runs on
  #   rival                    another autoscaler is live in the cluster
  #   disk_full                the log cannot be written
  #   crashes_on_append        the daemon crashes as it writes, and is away for the length of by
  - at: 25m
    fault:
      kind: no_capacity
      type: cpu              # only this node type
      subnet: a              # only this subnet; for no_capacity, refused, taken_back and slow_boot
      for: 5m
  - {at: 25m, fault: {kind: short_grant, grant: 1, times: 1}}
  - {at: 26m, fault: {kind: drained, type: cpu, by: 1m, ends: true}}   # ends: the machine ends at the deadline

  - at: 35m
    expect:
      workers: 1
      finished: 18                      # copies that ran to their end
      killed: 0                         # copies that lost their node
      expired: 1                        # leftovers and requests that expiries ended
      removed: {idle: at least 1, operator: 1}   # nodes by reason code
