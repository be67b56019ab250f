CREATE TABLE `_lockstep_markers` (
  `gtid` bigint unsigned NOT NULL,
  `round` int unsigned NOT NULL,
  `undone` tinyint(1) NOT NULL DEFAULT '0',
  `binlog` varbinary(600) DEFAULT NULL,
  PRIMARY KEY (`gtid`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_markers VALUES (3342336, 0, 0, '1743409818 28838 binlog.000001');
CREATE TABLE `_lockstep_outcomes` (
  `id` varbinary(128) NOT NULL,
  `digest` binary(16) NOT NULL,
  `gtid` bigint unsigned NOT NULL,
  `round` int unsigned NOT NULL,
  `intent` int unsigned NOT NULL,
  `clock` bigint NOT NULL,
  `error` blob,
  PRIMARY KEY (`id`),
  KEY `clock` (`clock`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_outcomes VALUES ('onephase', x'74335bb28ce40344f2f6cf9191b73532', 3342336, 0, 0, 1799185747180592, NULL);
CREATE TABLE `_lockstep_shard` (
  `one` tinyint NOT NULL,
  `cluster` varbinary(255) NOT NULL,
  `shard` varbinary(255) NOT NULL,
  `log_id` bigint unsigned NOT NULL,
  `format` int NOT NULL,
  `epoch` bigint unsigned NOT NULL,
  `floor` bigint unsigned NOT NULL,
  `direct` bigint unsigned NOT NULL,
  PRIMARY KEY (`one`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_shard VALUES (1, 'lockstep', 'e', 7660639284334985395, 1, 196608, 5111808, 0);
CREATE TABLE `account` (
  `id` int NOT NULL,
  `balance` decimal(36,18) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
INSERT INTO account VALUES (1, 1008.000000000000000000);
INSERT INTO account VALUES (2, 1000.000000000000000000);
INSERT INTO account VALUES (3, 1000.123456789012345678);
CREATE TABLE `receipt` (
  `n` int NOT NULL AUTO_INCREMENT,
  `id` varchar(128) NOT NULL,
  `at` bigint NOT NULL,
  PRIMARY KEY (`n`)
) ENGINE=InnoDB;
