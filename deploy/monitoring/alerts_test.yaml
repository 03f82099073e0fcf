# Unit tests of alerts.yaml: promtool test rules alerts_test.yaml
#
# Each is named after its alert. Instance a is the leader. Instance b is a
# standby with the same symptom or, for an alert about one replica, a sound one.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: EdgesyncAbsent
    interval: 1m
    input_series:
      - {series: 'edgesync_build_info{job="edgesync", instance="a"}', values: 1x10 stale}
    promql_expr_test:
      - {eval_time: 20m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncAbsent", alertstate="firing"})'}
      - eval_time: 22m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncAbsent", alertstate="firing"})'
        exp_samples: [{labels: '{}', value: 1}]

  - name: EdgesyncAbsent for one job of several
    interval: 1m
    input_series:
      - {series: 'edgesync_build_info{job="edgesync", instance="a"}', values: 1x10 stale}
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x10 stale}
      - {series: 'edgesync_build_info{job="trial", instance="c"}', values: 1x10 stale}
      - {series: 'edgesync_leader{job="trial", instance="c"}', values: 0x10 stale}
      - {series: 'edgesync_build_info{job="other", instance="d"}', values: 1x25 stale}
      - {series: 'edgesync_leader{job="other", instance="d"}', values: 1x25 stale}
    promql_expr_test:
      - eval_time: 22m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncAbsent", alertstate="firing"})'
        exp_samples: [{labels: '{job="edgesync"}', value: 1}]
      - eval_time: 40m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncAbsent", alertstate="firing"})'
        exp_samples: [{labels: '{}', value: 1}]

  - name: EdgesyncDown
    interval: 1m
    input_series:
      - {series: 'up{job="edgesync", instance="a"}', values: 1x10 0x30}
      - {series: 'edgesync_build_info{job="edgesync", instance="a"}', values: 1x10 stale}
      - {series: 'up{job="edgesync", instance="b"}', values: 1x40}
      - {series: 'up{job="other", instance="a"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 15m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncDown", alertstate="firing"})'}
      - eval_time: 17m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncDown", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncNoLeader
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x10 0x10}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x20}
      - {series: 'edgesync_leader{job="trial", instance="c"}', values: 0x20}
      - {series: 'edgesync_writes_held{job="trial", instance="c", reason="dry-run"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 12m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncNoLeader", alertstate="firing"})'}
      - eval_time: 14m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncNoLeader", alertstate="firing"})'
        exp_samples: [{labels: '{job="edgesync"}', value: 1}]

  - name: EdgesyncSeveralLeaders
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x20}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x10 1x10}
    promql_expr_test:
      - {eval_time: 15m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncSeveralLeaders", alertstate="firing"})'}
      - eval_time: 17m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncSeveralLeaders", alertstate="firing"})'
        exp_samples: [{labels: '{job="edgesync"}', value: 1}]

  - name: EdgesyncViewStale
    interval: 1m
    input_series:
      - {series: 'edgesync_view_fresh{job="edgesync", instance="a"}', values: 1x10 0x10}
      - {series: 'edgesync_view_fresh{job="edgesync", instance="b"}', values: 0x3 1x20}
    promql_expr_test:
      - {eval_time: 15m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncViewStale", alertstate="firing"})'}
      - eval_time: 17m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncViewStale", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncWritesHeld
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_writes_held{job="edgesync", instance="a", reason="dklb"}', values: 1x30}
      - {series: 'edgesync_writes_held{job="edgesync", instance="b", reason="dklb"}', values: 1x30}
      - {series: 'edgesync_writes_held{job="edgesync", instance="a", reason="dry-run"}', values: 1x30}
      - {series: 'edgesync_writes_held{job="edgesync", instance="a", reason="decisions"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 14m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncWritesHeld", alertstate="firing"})'}
      - eval_time: 16m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncWritesHeld", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", reason="dklb"}', value: 1}]

  - name: EdgesyncStoreFailing
    interval: 1m
    input_series:
      - {series: 'edgesync_store_failing{job="edgesync", instance="a"}', values: 0x10 1x10}
      - {series: 'edgesync_store_failing{job="edgesync", instance="b"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 11m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncStoreFailing", alertstate="firing"})'}
      - eval_time: 13m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncStoreFailing", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncNotificationsLagging
    interval: 1m
    input_series:
      - {series: 'edgesync_notify_lag_seconds{job="edgesync", instance="a"}', values: 0+60x20}
      - {series: 'edgesync_notify_lag_seconds{job="edgesync", instance="b"}', values: 60x20}
    promql_expr_test:
      - {eval_time: 10m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncNotificationsLagging", alertstate="firing"})'}
      - eval_time: 12m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncNotificationsLagging", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncArchiveLagging
    interval: 1m
    input_series:
      - {series: 'edgesync_archive_lag_seconds{job="edgesync", instance="a"}', values: 0+60x20}
      - {series: 'edgesync_archive_lag_seconds{job="edgesync", instance="b"}', values: 4x20}
    promql_expr_test:
      - {eval_time: 6m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncArchiveLagging", alertstate="firing"})'}
      - eval_time: 8m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncArchiveLagging", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncCheckBreached
    interval: 1m
    input_series:
      - {series: 'edgesync_check_verdict{job="edgesync", instance="a", check="admin", verdict="breached"}', values: 0 0 1x18}
      - {series: 'edgesync_check_verdict{job="edgesync", instance="a", check="shop", verdict="holds"}', values: 1x20}
      - {series: 'edgesync_check_verdict{job="edgesync", instance="b", check="admin", verdict="breached"}', values: 1x20}
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x20}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 1m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCheckBreached", alertstate="firing"})'}
      - eval_time: 3m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCheckBreached", alertstate="firing"})'
        exp_samples: [{labels: '{check="admin", instance="a", job="edgesync", verdict="breached"}', value: 1}]

  - name: EdgesyncCheckUndecided
    interval: 1m
    input_series:
      - {series: 'edgesync_check_verdict{job="edgesync", instance="a", check="admin", verdict="unmatched"}', values: 1x20}
      - {series: 'edgesync_check_verdict{job="edgesync", instance="a", check="shop", verdict="holds"}', values: 1x20}
      - {series: 'edgesync_check_verdict{job="edgesync", instance="b", check="admin", verdict="unmatched"}', values: 1x20}
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x20}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 14m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCheckUndecided", alertstate="firing"})'}
      - eval_time: 16m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCheckUndecided", alertstate="firing"})'
        exp_samples: [{labels: '{check="admin", instance="a", job="edgesync", verdict="unmatched"}', value: 1}]

  - name: EdgesyncDiskLow
    interval: 1m
    input_series:
      - {series: 'edgesync_store_disk_free_bytes{job="edgesync", instance="a"}', values: 1000000000x30}
      - {series: 'edgesync_store_size_bytes{job="edgesync", instance="a"}', values: 500000000x30}
      - {series: 'edgesync_store_disk_free_bytes{job="edgesync", instance="b"}', values: 1100000000x30}
      - {series: 'edgesync_store_size_bytes{job="edgesync", instance="b"}', values: 500000000x30}
    promql_expr_test:
      - {eval_time: 14m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncDiskLow", alertstate="firing"})'}
      - eval_time: 16m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncDiskLow", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncPoolFailing
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_failing{job="edgesync", instance="a", pool="web"}', values: 1x30}
      - {series: 'edgesync_pool_failing{job="edgesync", instance="b", pool="web"}', values: 1x30}
      - {series: 'edgesync_pool_failing{job="edgesync", instance="a", pool="fine"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolFailing", alertstate="firing"})'}
      - eval_time: 6m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolFailing", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]

  - name: EdgesyncPoolLagging
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_lag_seconds{job="edgesync", instance="a", pool="web"}', values: 0+60x30}
      - {series: 'edgesync_pool_lag_seconds{job="edgesync", instance="b", pool="web"}', values: 0+60x30}
      - {series: 'edgesync_pool_lag_seconds{job="edgesync", instance="a", pool="fine"}', values: 1x30}
      - {series: 'edgesync_pool_lag_seconds{job="edgesync", instance="a", pool="down"}', values: 0+60x30}
      - {series: 'edgesync_pool_failing{job="edgesync", instance="a", pool="down"}', values: 1x30}
      - {series: 'edgesync_writes_held{job="edgesync", instance="a", reason="dklb"}', values: 0x10 1x10}
    promql_expr_test:
      - {eval_time: 7m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolLagging", alertstate="firing"})'}
      - eval_time: 9m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolLagging", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]
      - {eval_time: 12m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolLagging", alertstate="firing"})'}

  - name: EdgesyncRolloutStuck
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_revision_state{job="edgesync", instance="a", pool="web", state="in-sync"}', values: 0x40}
      - {series: 'edgesync_pool_revision_state{job="edgesync", instance="b", pool="web", state="in-sync"}', values: 0x40}
      - {series: 'edgesync_pool_revision_state{job="edgesync", instance="a", pool="fine", state="in-sync"}', values: 1x40}
      - {series: 'edgesync_pool_revision_state{job="edgesync", instance="a", pool="fine", state="partial"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 29m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncRolloutStuck", alertstate="firing"})'}
      - eval_time: 31m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncRolloutStuck", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web", state="in-sync"}', value: 1}]

  - name: EdgesyncObjectsTainted
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_tainted_objects{job="edgesync", instance="a", pool="web"}', values: 2x30}
      - {series: 'edgesync_pool_tainted_objects{job="edgesync", instance="b", pool="web"}', values: 2x30}
      - {series: 'edgesync_pool_tainted_objects{job="edgesync", instance="a", pool="fine"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 4m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncObjectsTainted", alertstate="firing"})'}
      - eval_time: 6m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncObjectsTainted", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]

  - name: EdgesyncRemovalsHeld
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_held_removals{job="edgesync", instance="a", pool="web"}', values: 12x30}
      - {series: 'edgesync_pool_held_removals{job="edgesync", instance="b", pool="web"}', values: 12x30}
      - {series: 'edgesync_pool_held_removals{job="edgesync", instance="a", pool="fine"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 0m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncRemovalsHeld", alertstate="firing"})'}
      - eval_time: 2m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncRemovalsHeld", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]

  - name: EdgesyncPoolPinned
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_pinned{job="edgesync", instance="a", pool="web"}', values: 1x300}
      - {series: 'edgesync_pool_pinned{job="edgesync", instance="b", pool="web"}', values: 1x300}
      - {series: 'edgesync_pool_pinned{job="edgesync", instance="a", pool="fine"}', values: 0x300}
    promql_expr_test:
      - {eval_time: 239m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolPinned", alertstate="firing"})'}
      - eval_time: 241m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolPinned", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]

  - name: EdgesyncPoolDrifting
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_pool_drift_repairs_total{job="edgesync", instance="a", pool="web"}', values: 0x30 1+1x30}
      - {series: 'edgesync_pool_drift_repairs_total{job="edgesync", instance="b", pool="web"}', values: 0x30 1+1x30}
      - {series: 'edgesync_pool_drift_repairs_total{job="edgesync", instance="a", pool="fine"}', values: 0x30 1x30}
    promql_expr_test:
      - {eval_time: 36m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolDrifting", alertstate="firing"})'}
      - eval_time: 45m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolDrifting", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", pool="web"}', value: 1}]

  - name: EdgesyncPoolsNearLimit
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_edgelb_pools_size_bytes{job="edgesync", instance="a"}', values: 790x20 800x20}
      - {series: 'edgesync_edgelb_pools_size_bytes{job="edgesync", instance="b"}', values: 790x20 800x20}
      - {series: 'edgesync_edgelb_pools_size_limit_bytes{job="edgesync", instance="a"}', values: 1000x41}
      - {series: 'edgesync_edgelb_pools_size_limit_bytes{job="edgesync", instance="b"}', values: 1000x41}
    promql_expr_test:
      - {eval_time: 35m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolsNearLimit", alertstate="firing"})'}
      - eval_time: 37m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncPoolsNearLimit", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync"}', value: 1}]

  - name: EdgesyncObjectProblems
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_objects_with_problems{job="edgesync", instance="a", reason="PortConflict"}', values: 1x40}
      - {series: 'edgesync_objects_with_problems{job="edgesync", instance="b", reason="PortConflict"}', values: 1x40}
      - {series: 'edgesync_objects_with_problems{job="edgesync", instance="a", reason="PolicyBreach"}', values: 1x40}
      - {series: 'edgesync_objects_with_problems{job="edgesync", instance="a", reason="TranslationPaused"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 29m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncObjectProblems", alertstate="firing"})'}
      - eval_time: 31m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncObjectProblems", alertstate="firing"})'
        exp_samples:
          - {labels: '{instance="a", job="edgesync", reason="PolicyBreach"}', value: 1}
          - {labels: '{instance="a", job="edgesync", reason="PortConflict"}', value: 1}

  - name: EdgesyncCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="a", namespace="shop", secret="web"}', values: 1210200x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="b", namespace="shop", secret="web"}', values: 1210200x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="a", namespace="shop", secret="fine"}', values: 9000000x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="a", namespace="shop", secret="past"}', values: 0x300}
    promql_expr_test:
      - {eval_time: 25m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCertificateExpiring", alertstate="firing"})'}
      - eval_time: 27m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCertificateExpiring", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", namespace="shop", secret="web"}', value: 1}]

  - name: EdgesyncCertificateEnding
    interval: 1m
    input_series:
      - {series: 'edgesync_leader{job="edgesync", instance="a"}', values: 1x300}
      - {series: 'edgesync_leader{job="edgesync", instance="b"}', values: 0x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="a", namespace="shop", secret="web"}', values: 173400x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="b", namespace="shop", secret="web"}', values: 173400x300}
      - {series: 'edgesync_certificate_expiry_timestamp_seconds{job="edgesync", instance="a", namespace="shop", secret="fine"}', values: 9000000x300}
    promql_expr_test:
      - {eval_time: 15m, exp_samples: [], expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCertificateEnding", alertstate="firing"})'}
      - eval_time: 17m
        expr: 'sum without (alertname, alertstate, severity) (ALERTS{alertname="EdgesyncCertificateEnding", alertstate="firing"})'
        exp_samples: [{labels: '{instance="a", job="edgesync", namespace="shop", secret="web"}', value: 1}]
