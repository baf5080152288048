# Prometheus alert rules for tidelog. Add this file to rule_files. docs/metrics.md describes the metrics.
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
          summary: "tidelog has taken no step for two minutes"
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
