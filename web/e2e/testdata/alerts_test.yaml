rule_files: [../../../deploy/nodeyard/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: two replicas raise each alert once, and only after its time
    interval: 1m
    input_series:
      - {series: 'nodeyard_maintenance_needs_person{job="n",instance="a"}', values: 1x200}
      - {series: 'nodeyard_maintenance_needs_person{job="n",instance="b"}', values: 1x200}
      - {series: 'nodeyard_node_in_maintenance{job="n",instance="a",node="w1"}', values: 1x200}
      - {series: 'nodeyard_node_in_maintenance{job="n",instance="b",node="w1"}', values: 1x200}
      - {series: 'nodeyard_node_in_maintenance{job="n",instance="a",node="w2"}', values: 1x30 stale}
      - {series: 'nodeyard_policy_held{job="n",instance="a",policy="p"}', values: 1x200}
      - {series: 'nodeyard_policy_held{job="n",instance="a",policy="q"}', values: 0x200}
      - {series: 'nodeyard_notifications_waiting{job="n",instance="a"}', values: 3x200}
      - {series: 'nodeyard_cache_age_seconds{job="n",instance="a"}', values: 0x200}
      - {series: 'nodeyard_store_age_seconds{job="n",instance="a"}', values: 0+60x200}
      # It has been due for two weeks, less an hour, when the test's clock starts.
      - {series: 'nodeyard_node_due_since_seconds{job="n",instance="a",node="w3",policy="p"}', values: -1206000x200}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="NodeyardNodeInMaintenance",node="w1"}', value: 1}
          - {labels: '{alertname="NodeyardNodeInMaintenance",node="w2"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing",severity="warning"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="NodeyardMaintenanceNeedsPerson"}', value: 1}
          - {labels: '{alertname="NodeyardDataStale"}', value: 1}
          - {labels: '{alertname="NodeyardMessagesUndelivered"}', value: 1}
      - expr: count(ALERTS{severity!~"warning|none"})
        eval_time: 3h
        exp_samples: []
    alert_rule_test:
      - alertname: NodeyardNodeOutTooLong
        eval_time: 3h
        exp_alerts:
          - exp_labels: {job: "n", node: w1, severity: warning}
            exp_annotations: {summary: A maintenance has had w1 out for two hours., description: That maintenance's page says what the node waits for.}
      - alertname: NodeyardNodeDueTooLong
        eval_time: 3h
        exp_alerts:
          - exp_labels: {job: "n", node: w3, policy: p, severity: warning}
            exp_annotations: {summary: Policy p has found w3 due for two weeks., description: The Patching page says why it was passed over.}
      - alertname: NodeyardPolicyHeld
        eval_time: 3h
        exp_alerts:
          - exp_labels: {job: "n", policy: p, severity: warning}
            exp_annotations: {summary: Policy p patches nothing until a person acts., description: Its page under Policies says why.}
