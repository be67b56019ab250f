# Each alert is quiet while all is well, and fires once it is not.
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'lockstep_shard_failed{shard="a"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: LockstepShardFailed, eval_time: 9m}
      - alertname: LockstepShardFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: critical}
            exp_annotations:
              summary: Shard a needs an operator. Run lockstep status, then lockstep resolve.
  - interval: 1m
    input_series:
      - {series: 'lockstep_shard_up{shard="a"}', values: 1x10 0x20}
      - {series: 'lockstep_shard_up{shard="b"}', values: 1x10 0x20}
      - {series: 'lockstep_shard_failed{shard="b"}', values: 1x31}
    alert_rule_test:
      - {alertname: LockstepShardDown, eval_time: 9m}
      - alertname: LockstepShardDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: critical}
            exp_annotations:
              summary: Shard a is not serving. lockstep status says why.
  - interval: 1m
    input_series:
      - {series: 'lockstep_unresolved_oldest_seconds', values: 1x10 61+60x20}
    alert_rule_test:
      - {alertname: LockstepTransactionStuck, eval_time: 9m}
      - alertname: LockstepTransactionStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A transaction has been open for over a minute. lockstep status says what blocks it.
  - interval: 1m
    input_series:
      - {series: 'lockstep_barrier_oldest_seconds{shard="a",kind="hold"}', values: 0x5 60+60x25}
      - {series: 'lockstep_barrier_oldest_seconds{shard="b",kind="deny"}', values: 9999x31}
    alert_rule_test:
      - {alertname: LockstepHoldNotReleased, eval_time: 9m}
      - alertname: LockstepHoldNotReleased
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: critical}
            exp_annotations:
              summary: A hold on shard a has stood for over 5 minutes. lockstep tables allow releases it.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_up', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: LockstepLogUnavailable, eval_time: 9m}
      - alertname: LockstepLogUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The log does not answer, so nothing commits through it. Check NATS.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_full', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: LockstepLogFull, eval_time: 9m}
      - alertname: LockstepLogFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The log is full, and admits no intent. Free disk space, raise nats.max_log_size or lower retention.log.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_purged', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: LockstepLogPurged, eval_time: 9m}
      - alertname: LockstepLogPurged
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The log lacks messages that a shard would need after a crash.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_bytes', values: 10x10 70x20}
      - {series: 'lockstep_log_limit_bytes', values: 100x31}
    alert_rule_test:
      - {alertname: LockstepLogFilling, eval_time: 9m}
      - alertname: LockstepLogFilling
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The log has used over 60% of its room. A shard that is down holds back trimming.
  - interval: 1m
    input_series:
      - {series: 'lockstep_direct_commits_total{shard="a",result="fatal"}', values: 0x10 1x20}
      - {series: 'lockstep_direct_commits_total{shard="a",result="ok"}', values: 0+9x31}
    alert_rule_test:
      - {alertname: LockstepDirectCommitInDoubt, eval_time: 9m}
      - alertname: LockstepDirectCommitInDoubt
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: warning}
            exp_annotations:
              summary: Shard a did not confirm a direct commit. Its client got error 1180.
  - interval: 1m
    input_series:
      - {series: 'lockstep_prepared_commits_total{shard="a",result="retryable"}', values: 0x10 1+1x20}
    alert_rule_test:
      - {alertname: LockstepCommitsFailing, eval_time: 9m}
      - alertname: LockstepCommitsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: warning}
            exp_annotations:
              summary: Shard a keeps failing to commit prepared work. Check its server.
  - interval: 1m
    input_series:
      - {series: 'lockstep_replays_total{shard="a",result="retryable"}', values: 0x31}
      - {series: 'lockstep_undos_total{shard="a",result="retryable"}', values: 0x10 5+5x20}
    alert_rule_test:
      - {alertname: LockstepRecoveryFailing, eval_time: 9m}
      - alertname: LockstepRecoveryFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {shard: a, severity: warning}
            exp_annotations:
              summary: A replay or an undo on shard a keeps failing.
  - interval: 1m
    input_series:
      - {series: 'lockstep_internal_errors_total{level="error"}', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: LockstepInternalErrors, eval_time: 9m}
      - alertname: LockstepInternalErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A process has logged an error. Read its standard error.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_lag_messages', values: 2x10 20000x20}
    alert_rule_test:
      - {alertname: LockstepProjectorBehind, eval_time: 9m}
      - alertname: LockstepProjectorBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No projector keeps up with the log, so metrics are late.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_up', values: 1x10 stale}
    alert_rule_test:
      - {alertname: LockstepNoProjector, eval_time: 9m}
      - alertname: LockstepNoProjector
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No projector is scraped, so most of these alerts cannot fire.
  - interval: 1m
    input_series:
      - {series: 'lockstep_coordinator_up', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: LockstepNoCoordinator, eval_time: 9m}
      - alertname: LockstepNoCoordinator
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No coordinator answers, so nothing commits. Start one.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_unreadable', values: 0x10 1x20}
    alert_rule_test:
      - {alertname: LockstepLogUnreadable, eval_time: 9m}
      - alertname: LockstepLogUnreadable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A reader has stopped at a message of the log. Run lockstep skip.
  - interval: 1m
    input_series:
      - {series: 'lockstep_log_strays_total', values: 0x10 1+1x20}
    alert_rule_test:
      - {alertname: LockstepStrayMessages, eval_time: 9m}
      - alertname: LockstepStrayMessages
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Something else publishes on the log's subjects. lockstep log shows it.
  - interval: 1m
    input_series:
      - {series: 'lockstep_wire_unreadable_total', values: 0x10 600+600x20}
    alert_rule_test:
      - {alertname: LockstepMixedReleases, eval_time: 9m}
      - alertname: LockstepMixedReleases
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Roles cannot read each other's messages. Run one release in every process.
