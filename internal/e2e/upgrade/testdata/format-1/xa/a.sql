CREATE TABLE `_lockstep_markers` (
  `gtid` bigint unsigned NOT NULL,
  `round` int unsigned NOT NULL,
  `undone` tinyint(1) NOT NULL DEFAULT '0',
  `binlog` varbinary(600) DEFAULT NULL,
  PRIMARY KEY (`gtid`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_markers VALUES (3997696, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (5963776, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (6815744, 0, 0, NULL);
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
INSERT INTO _lockstep_outcomes VALUES ('interactive-unapplied', x'3b4ae089a7e6e05cbc2f565ce56917f4', 6815744, 0, 0, 1799185758624063, NULL);
INSERT INTO _lockstep_outcomes VALUES ('unsent', x'7c04b5e850c4e5d4df2213299731a155', 983040, 0, 0, 1799185754275048, NULL);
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
INSERT INTO _lockstep_shard VALUES (1, 'lockstep', 'a', 16795796817675142689, 1, 131072, 5439488, 81);
CREATE TABLE `account` (
  `id` int NOT NULL,
  `balance` decimal(36,18) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
INSERT INTO account VALUES (1, 997.000000000000000000);
INSERT INTO account VALUES (2, 995.000000000000000000);
INSERT INTO account VALUES (3, 1000.223456789012345678);
CREATE TABLE `denied` (
  `id` varchar(128) NOT NULL
) ENGINE=InnoDB;
CREATE TABLE `held` (
  `id` varchar(128) NOT NULL
) ENGINE=InnoDB;
CREATE TABLE `receipt` (
  `n` int NOT NULL AUTO_INCREMENT,
  `id` varchar(128) NOT NULL,
  `at` bigint NOT NULL,
  PRIMARY KEY (`n`)
) ENGINE=InnoDB AUTO_INCREMENT=2;
INSERT INTO receipt VALUES (1, 'direct', 0);
