CREATE TABLE `_lockstep_markers` (
  `gtid` bigint unsigned NOT NULL,
  `round` int unsigned NOT NULL,
  `undone` tinyint(1) NOT NULL DEFAULT '0',
  `binlog` varbinary(600) DEFAULT NULL,
  PRIMARY KEY (`gtid`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_markers VALUES (1245184, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (1769472, 1, 0, NULL);
INSERT INTO _lockstep_markers VALUES (3014656, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (983040, 0, 0, NULL);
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
INSERT INTO _lockstep_outcomes VALUES ('committed', x'ecb40e6553677c52f51bef9155e12194', 720896, 0, 0, 1799185746756003, NULL);
INSERT INTO _lockstep_outcomes VALUES ('expired', x'9398eb96273b6839479161772f4df72d', 3014656, 0, 0, 1799185747140493, '{"code":"expired","message":"not begun by 2001-01-01T00:00:00Z"}');
INSERT INTO _lockstep_outcomes VALUES ('miscounted', x'b4f7ad2b1f4bc83f96855a7754195e83', 1769472, 1, 0, 1799185746973472, '{"code":"expect_rows","shard":"b","statement":1,"message":"matched 0 rows, expected 1"}');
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
INSERT INTO _lockstep_shard VALUES (1, 'lockstep', 'b', 7660639284334985395, 1, 65536, 5111808, 0);
CREATE TABLE `account` (
  `id` int NOT NULL,
  `balance` decimal(36,18) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
INSERT INTO account VALUES (1, 1003.000000000000000000);
INSERT INTO account VALUES (2, 1000.000000000000000000);
INSERT INTO account VALUES (3, 1000.123456789012345678);
CREATE TABLE `receipt` (
  `n` int NOT NULL AUTO_INCREMENT,
  `id` varchar(128) NOT NULL,
  `at` bigint NOT NULL,
  PRIMARY KEY (`n`)
) ENGINE=InnoDB AUTO_INCREMENT=3;
INSERT INTO receipt VALUES (1, 'read', 0);
