# For `promtool test rules`. Cluster a is in trouble, b is healthy, and c has no prices.
rule_files: [../../../examples/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'tidelog_oldest_wait_seconds{instance="a"}', values: 0+60x90}
      - {series: 'tidelog_oldest_wait_seconds{instance="b"}', values: 600+0x90}
      - {series: 'tidelog_open_findings{instance="a",code="some"}', values: 1+0x90}
      - {series: 'tidelog_open_findings{instance="b",code="some"}', values: 0+0x90}
      - {series: 'tidelog_findings_failing{instance="a"}', values: 1+0x90}
      - {series: 'tidelog_findings_failing{instance="b"}', values: 0+0x90}
      - {series: 'tidelog_findings_age_seconds{instance="a"}', values: 9000+60x90}
      - {series: 'tidelog_findings_age_seconds{instance="b"}', values: 30+0x90}
      - {series: 'tidelog_spend_per_hour{instance="a",NodeType="cpu"}', values: 60+0x90}
      - {series: 'tidelog_spend_per_hour{instance="a",NodeType="gpu"}', values: 60+0x90}
      - {series: 'tidelog_spend_per_hour{instance="b",NodeType="gpu"}', values: 60+0x90}
      - {series: 'tidelog_team_spend_per_hour{instance="a",team="vision"}', values: 60+0x90}
      - {series: 'tidelog_team_spend_per_hour{instance="a",team="(idle)"}', values: 60+0x90}
      - {series: 'tidelog_team_spend_per_hour{instance="b",team="vision"}', values: 30+0x90}
      - {series: 'tidelog_team_spend_per_hour{instance="b",team="(idle)"}', values: 5+0x90}
      - {series: 'tidelog_unpriced_nodes{instance="a",NodeType="tpu"}', values: 2+0x90}
      - {series: 'tidelog_unpriced_nodes{instance="b",NodeType="gpu"}', values: 0+0x90}
      - {series: 'tidelog_unpriced_nodes{instance="c",NodeType="cpu"}', values: 2+0x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: 'count by (alertname, instance) (ALERTS{alertstate="firing"})'
        eval_time: 61m
        exp_samples:
          - {labels: '{alertname="TidelogWorkWaitsLong",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogFindingOpen",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogFindingsUnknown",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogSpendHigh",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogTeamSpendHigh",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogIdleSpendHigh",instance="a"}', value: 1}
          - {labels: '{alertname="TidelogSpendIncomplete",instance="a"}', value: 1}
    alert_rule_test:
      - alertname: TidelogSpendHigh
        eval_time: 31m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The cluster costs $120.00 an hour
              description: "`tidelog audit --since 1h --by type` says on what."
