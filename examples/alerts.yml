# Prometheus alert rules for tidelog. Add this file to rule_files. docs/runbook.md says what to do for each.
groups:
  - name: tidelog
    rules:
      - alert: TidelogDown
        # Ray's discovery puts all its targets in one job, so `up` cannot single the daemon out.
        expr: max by (cluster) (max_over_time(tidelog_info[1h])) unless on (cluster) tidelog_info
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "No daemon runs {{ $labels.cluster }}, so its workers stay and no more are launched"
          description: "Start `tidelog run` on the head. Ignore this if the cluster was shut down."

      - alert: TidelogCannotAppend
        expr: tidelog_log_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "tidelog cannot write its log, and does nothing until it can"
          description: "`tidelog status` gives the cause. Check the disk of the data directory, or NATS."

      - alert: TidelogStalled
        expr: tidelog_stalled == 1
        labels: {severity: critical}
        annotations:
          summary: "tidelog hangs, so nothing is launched or removed"
          description: "Restart the daemon. That removes no node."

      - alert: TidelogViewStale
        expr: tidelog_view_fresh == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.view }} view is stale, so nothing is launched or removed"
          description: "`tidelog status` gives the error."

      - alert: TidelogRival
        expr: tidelog_rival == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Another autoscaler is live in the cluster, so tidelog does not act"
          description: "Start Ray's head with --no-monitor, or stop the other daemon."

      - alert: TidelogConfigRejected
        expr: tidelog_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An edit of the cluster file was rejected, and a restart may fail on it"
          description: "`tidelog status` gives the line."

      - alert: TidelogNodesFailToStart
        expr: tidelog_type_start_failures >= 3
        labels: {severity: warning}
        annotations:
          summary: "Nodes of type {{ $labels.NodeType }} have failed to start {{ $value }} times in a row"
          description: "`tidelog status` gives the provider's error or the failing step."

      - alert: TidelogTerminationFailing
        expr: tidelog_kept_nodes{reason="termination_failing"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} node(s) cannot be terminated and are still paid for"
          description: "`tidelog why NODE` gives the provider's error."

      - alert: TidelogDemandUnserved
        expr: tidelog_waiting_demand{reason=~"no_type_fits|type_unavailable|pinned_to_dead_node"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Work has waited for 15 minutes: {{ $labels.reason }}"
          description: "`tidelog why --pending` explains it type by type."

      - alert: TidelogWorkWaitsLong
        expr: tidelog_oldest_wait_seconds > 30 * 60
        labels: {severity: warning}
        annotations:
          summary: "Some work has made no progress in Ray's queue for {{ $value | humanizeDuration }}"
          description: "`tidelog why --pending` says what it waits for, and who holds that."

      - alert: TidelogFindingOpen
        # The codes that are left out are advice on cost, for the dashboard.
        expr: tidelog_open_findings{code!~"dear_stand_in|accelerators_unused|mostly_unused|consolidation_pays|prices_unknown|expiry_due|headroom_unmet"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} open finding(s): {{ $labels.code }}"
          description: "`tidelog why` gives the cause and the cure."

      - alert: TidelogFindingsUnknown
        expr: tidelog_findings_failing == 1 or tidelog_findings_age_seconds > 2 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The search for findings fails or lags, so TidelogFindingOpen may miss some"
          description: "The daemon's output has the error, and `tidelog why` runs the same search."

  # These need prices, written or looked up. Set the amounts to your own budgets.
  - name: tidelog-spend
    rules:
      - alert: TidelogSpendHigh
        expr: sum without (NodeType) (tidelog_spend_per_hour) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'The cluster costs ${{ printf "%.2f" $value }} an hour'
          description: "`tidelog audit --since 1h --by type` says on what."

      - alert: TidelogTeamSpendHigh
        expr: tidelog_team_spend_per_hour{team!="(idle)"} > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.team }} spends ${{ printf "%.2f" $value }} an hour'
          description: "`tidelog audit --since 1h --by job` names the jobs."

      - alert: TidelogIdleSpendHigh
        expr: tidelog_team_spend_per_hour{team="(idle)"} > 10
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Idle nodes cost ${{ printf "%.2f" $value }} an hour'
          description: "`tidelog status` says what keeps each of them."

      - alert: TidelogCapNearlyReached
        expr: tidelog_cap_used > 0.9 * tidelog_cap and tidelog_cap > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The workers take over 90% of {{ $labels.setting }} {{ $labels.resource }}"
          description: "Nothing is launched beyond it. `tidelog why --pending` says whether work waits for that."

      - alert: TidelogSpendIncomplete
        # A cluster with no prices at all has no spend to be wrong about.
        expr: tidelog_unpriced_nodes > 0 and on (job, instance) tidelog_spend_per_hour
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The spend leaves out {{ $value }} node(s) of type {{ $labels.NodeType }}"
          description: "Set price_per_hour for the type under provider.tidelog.node_types; 0 is a price."
