# Prometheus alerting rules for edgesync; see docs/reference/metrics.md.
#
# Scrape the replicas of one Kubernetes cluster as one job. Every replica reports
# on pools and objects, so the rules about those go by the leader's word alone.
groups:
  - name: edgesync-daemon
    rules:
      - alert: EdgesyncAbsent
        # The second part is for a cluster whose replicas are gone while another's answer.
        expr: |
          absent(edgesync_build_info)
          or (max by (job) (max_over_time(edgesync_leader[1d])) == 1 unless on (job) edgesync_build_info)
          and on () edgesync_build_info
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No replica of edgesync is being scraped."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncabsent

      - alert: EdgesyncDown
        expr: |
          up == 0
          and on (job, instance) max_over_time(edgesync_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "edgesync on {{ $labels.instance }} does not answer."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncdown

      - alert: EdgesyncNoLeader
        expr: max by (job) (edgesync_leader unless on (job, instance) edgesync_writes_held{reason="dry-run"} == 1) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} is the leader, so no pool is written."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncnoleader

      - alert: EdgesyncSeveralLeaders
        expr: sum by (job) (edgesync_leader) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} replicas of {{ $labels.job }} take themselves for the leader."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncseveralleaders

      - alert: EdgesyncViewStale
        expr: edgesync_view_fresh == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "edgesync on {{ $labels.instance }} cannot follow the cluster."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncviewstale

      - alert: EdgesyncWritesHeld
        expr: |
          edgesync_writes_held{reason!="dry-run", reason!="store"} == 1
          and on (job, instance) edgesync_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "edgesync writes nothing, because of {{ $labels.reason }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncwritesheld

      - alert: EdgesyncStoreFailing
        expr: edgesync_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "edgesync on {{ $labels.instance }} cannot write its store."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncstorefailing

      - alert: EdgesyncDiskLow
        expr: edgesync_store_disk_free_bytes < edgesync_store_size_bytes + 512 * 1024 * 1024
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The disk of edgesync on {{ $labels.instance }} has {{ $value | humanize1024 }}B free."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncdisklow

      - alert: EdgesyncNotificationsLagging
        expr: edgesync_notify_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A notification of edgesync on {{ $labels.instance }} has waited for {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncnotificationslagging

      - alert: EdgesyncArchiveLagging
        expr: edgesync_archive_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The archive of edgesync on {{ $labels.instance }} is {{ $value | humanizeDuration }} behind."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncarchivelagging

      - alert: EdgesyncCheckBreached
        expr: edgesync_check_verdict{verdict="breached"} == 1 and on (job, instance) edgesync_leader == 1
        labels: {severity: critical}
        annotations:
          summary: "A pool breaks the check {{ $labels.check }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesynccheckbreached

      - alert: EdgesyncCheckUndecided
        expr: edgesync_check_verdict{verdict=~"cannot-tell|unmatched"} == 1 and on (job, instance) edgesync_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The check {{ $labels.check }} is not known to hold: {{ $labels.verdict }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesynccheckundecided

  - name: edgesync-pools
    rules:
      - alert: EdgesyncPoolFailing
        expr: |
          edgesync_pool_failing == 1
          and on (job, instance) edgesync_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Pool {{ $labels.pool }} cannot be read or written."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncpoolfailing

      - alert: EdgesyncPoolLagging
        expr: |
          edgesync_pool_lag_seconds > 120
          unless on (job, instance, pool) edgesync_pool_failing == 1
          unless on (job, instance) edgesync_writes_held == 1
          and on (job, instance) edgesync_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A change to pool {{ $labels.pool }} has waited for {{ $value | humanizeDuration }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncpoollagging

      - alert: EdgesyncRolloutStuck
        expr: |
          edgesync_pool_revision_state{state="in-sync"} == 0
          and on (job, instance) edgesync_leader == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The instances of pool {{ $labels.pool }} are not seen to run its revision."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncrolloutstuck

      - alert: EdgesyncObjectsTainted
        expr: |
          edgesync_pool_tainted_objects > 0
          and on (job, instance) edgesync_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} refuses the current version of {{ $value }} objects."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncobjectstainted

      - alert: EdgesyncRemovalsHeld
        expr: |
          edgesync_pool_held_removals > 0
          and on (job, instance) edgesync_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} objects of pool {{ $labels.pool }} have vanished unseen, and their removal is held."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncremovalsheld

      - alert: EdgesyncPoolPinned
        expr: |
          edgesync_pool_pinned == 1
          and on (job, instance) edgesync_leader == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }}, or an object in it, is still rolled back and follows no change."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncpoolpinned

      - alert: EdgesyncPoolDrifting
        expr: |
          increase(edgesync_pool_drift_repairs_total[30m]) > 3
          and on (job, instance) edgesync_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Something else keeps changing edgesync's entries in pool {{ $labels.pool }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncpooldrifting

      - alert: EdgesyncPoolsNearLimit
        expr: |
          edgesync_edgelb_pools_size_bytes / edgesync_edgelb_pools_size_limit_bytes >= 0.8
          and on (job, instance) edgesync_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Edge-LB's pools take {{ $value | humanizePercentage }} of ZooKeeper's limit."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncpoolsnearlimit

  - name: edgesync-objects
    rules:
      - alert: EdgesyncObjectProblems
        # All reasons but those that do no harm, are meant, or have another alert.
        expr: |
          edgesync_objects_with_problems{reason!~"AnnotationWarning|CertificateExpiring|Orphan|Pinned|PoolMismatch|RolledBack|Tainted|TranslationPaused"} > 0
          and on (job, instance) edgesync_leader == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} objects are not served as they ask: {{ $labels.reason }}."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesyncobjectproblems

      - alert: EdgesyncCertificateExpiring
        expr: |
          edgesync_certificate_expiry_timestamp_seconds - time() < 14 * 86400 >= 2 * 86400
          and on (job, instance) edgesync_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} expires within 14 days."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesynccertificateexpiring

      - alert: EdgesyncCertificateEnding
        expr: |
          edgesync_certificate_expiry_timestamp_seconds - time() < 2 * 86400
          and on (job, instance) edgesync_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} expires within two days, or has expired."
          runbook_url: https://github.com/edgesync/edgesync/blob/main/docs/operators/runbook.md#edgesynccertificateending
