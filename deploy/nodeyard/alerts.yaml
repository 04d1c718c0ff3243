# None of these is critical, since a critical alert would close Nodeyard's own alert gate.
# Each replica reports the same, so each rule leaves out the labels that tell replicas apart.
groups:
  - name: nodeyard
    rules:
      - alert: NodeyardMaintenanceNeedsPerson
        expr: max without (instance, pod) (nodeyard_maintenance_needs_person) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A maintenance is paused, or waits for a person.
          description: Its page under Maintenance says what it needs.
      - alert: NodeyardPolicyHeld
        expr: max without (instance, pod) (nodeyard_policy_held) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} patches nothing until a person acts.
          description: Its page under Policies says why.
      - alert: NodeyardNodeOutTooLong
        expr: max without (instance, pod) (nodeyard_node_in_maintenance) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: A maintenance has had {{ $labels.node }} out for two hours.
          description: That maintenance's page says what the node waits for.
      - alert: NodeyardNodeDueTooLong
        expr: time() - min without (instance, pod) (nodeyard_node_due_since_seconds) > 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: Policy {{ $labels.policy }} has found {{ $labels.node }} due for two weeks.
          description: The Patching page says why it was passed over.
      - alert: NodeyardDataStale
        expr: max without (instance, pod) (nodeyard_cache_age_seconds > 300 or nodeyard_store_age_seconds > 300)
        labels: {severity: warning}
        annotations:
          summary: Nodeyard has lost the cluster or its store for five minutes.
          description: The banner on its pages says which, and why.
      - alert: NodeyardMessagesUndelivered
        expr: max without (instance, pod) (nodeyard_notifications_waiting) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Nodeyard's chat messages are not being delivered.
          description: The banner on its pages has the webhook's answer.
      # This one is for an inhibit rule, and is meant to reach nobody.
      - alert: NodeyardNodeInMaintenance
        expr: max without (instance, pod) (nodeyard_node_in_maintenance) > 0
        labels: {severity: none}
        annotations:
          summary: A maintenance has {{ $labels.node }} out.
