# Alert rules for Prometheus. Give each cluster a job of its own.
groups:
  - name: lockstep
    rules:
      - alert: LockstepShardFailed
        expr: max by (job, shard) (lockstep_shard_failed) == 1
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} needs an operator. Run lockstep status, then lockstep resolve.
      - alert: LockstepShardDown
        expr: max by (job, shard) (lockstep_shard_up) == 0 unless max by (job, shard) (lockstep_shard_failed) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} is not serving. lockstep status says why.
      - alert: LockstepNoCoordinator
        expr: max by (job) (lockstep_coordinator_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator answers, so nothing commits. Start one.
      - alert: LockstepTransactionStuck
        expr: max by (job) (lockstep_unresolved_oldest_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A transaction has been open for over a minute. lockstep status says what blocks it.
      - alert: LockstepHoldNotReleased
        expr: max by (job, shard) (lockstep_barrier_oldest_seconds{kind="hold"}) > 300
        labels: {severity: critical}
        annotations:
          summary: A hold on shard {{ $labels.shard }} has stood for over 5 minutes. lockstep tables allow releases it.
      - alert: LockstepLogUnavailable
        expr: max by (job) (lockstep_log_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The log does not answer, so nothing commits through it. Check NATS.
      - alert: LockstepLogUnreadable
        expr: max by (job) (lockstep_log_unreadable) > 0
        labels: {severity: critical}
        annotations:
          summary: A reader has stopped at a message of the log. Run lockstep skip.
      - alert: LockstepStrayMessages
        expr: sum by (job) (increase(lockstep_log_strays_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Something else publishes on the log's subjects. lockstep log shows it.
      - alert: LockstepMixedReleases
        expr: sum by (job) (increase(lockstep_wire_unreadable_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Roles cannot read each other's messages. Run one release in every process.
      - alert: LockstepLogFull
        expr: max by (job) (lockstep_log_full) == 1
        labels: {severity: critical}
        annotations:
          summary: The log is full, and admits no intent. Free disk space, raise nats.max_log_size or lower retention.log.
      - alert: LockstepLogPurged
        expr: max by (job) (lockstep_log_purged) == 1
        labels: {severity: critical}
        annotations:
          summary: The log lacks messages that a shard would need after a crash.
      - alert: LockstepLogFilling
        expr: max by (job) (lockstep_log_bytes / lockstep_log_limit_bytes) > 0.6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The log has used over 60% of its room. A shard that is down holds back trimming.
      - alert: LockstepDirectCommitInDoubt
        expr: sum by (job, shard) (increase(lockstep_direct_commits_total{result="fatal"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} did not confirm a direct commit. Its client got error 1180.
      - alert: LockstepCommitsFailing
        expr: sum by (job, shard) (increase(lockstep_prepared_commits_total{result!="ok"}[10m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} keeps failing to commit prepared work. Check its server.
      - alert: LockstepRecoveryFailing
        expr: sum by (job, shard) (increase(lockstep_replays_total{result="retryable"}[5m]) + increase(lockstep_undos_total{result="retryable"}[5m])) > 3
        labels: {severity: warning}
        annotations:
          summary: A replay or an undo on shard {{ $labels.shard }} keeps failing.
      - alert: LockstepInternalErrors
        expr: sum by (job) (increase(lockstep_internal_errors_total{level="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A process has logged an error. Read its standard error.
      - alert: LockstepProjectorBehind
        expr: min by (job) (lockstep_log_lag_messages) > 10000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No projector keeps up with the log, so metrics are late.
      - alert: LockstepNoProjector
        expr: absent(lockstep_log_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No projector is scraped, so most of these alerts cannot fire.
