CREATE TABLE `_lockstep_markers` (
  `gtid` bigint unsigned NOT NULL,
  `round` int unsigned NOT NULL,
  `undone` tinyint(1) NOT NULL DEFAULT '0',
  `binlog` varbinary(600) DEFAULT NULL,
  PRIMARY KEY (`gtid`)
) ENGINE=InnoDB;
INSERT INTO _lockstep_markers VALUES (1572864, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (2818048, 1, 0, NULL);
INSERT INTO _lockstep_markers VALUES (3997696, 0, 0, NULL);
INSERT INTO _lockstep_markers VALUES (4521984, 0, 0, NULL);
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
INSERT INTO _lockstep_outcomes VALUES ('duplicate', x'94feb9bf8afa018923ab58fe4c2e65fe', 2818048, 1, 0, 1799185754553837, x'7b22636f6465223a2273716c222c227368617264223a2263222c2273746174656d656e74223a302c226d7973716c5f6572726e6f223a313036322c226d657373616765223a224475706c696361746520656e7472792027312720666f72206b657920276163636f756e742e5052494d41525927227d');
INSERT INTO _lockstep_outcomes VALUES ('interactive', x'01fb93aec47d261171ee62b761a0a27d', 3997696, 0, 0, 1799185754721129, NULL);
INSERT INTO _lockstep_outcomes VALUES ('read', x'e34c4de7258e5e987caf5d07be430726', 1572864, 0, 0, 1799185754335904, NULL);
INSERT INTO _lockstep_outcomes VALUES ('rolled-back', x'db929e5a15a019a565718ee2734bd6d2', 4521984, 0, 0, 1799185754808076, '{"code":"sql","mysql_errno":1213,"message":"the client rolled back"}');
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
INSERT INTO _lockstep_shard VALUES (1, 'lockstep', 'c', 16795796817675142689, 1, 65536, 5439488, 0);
CREATE TABLE `account` (
  `id` int NOT NULL,
  `balance` decimal(36,18) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB;
INSERT INTO account VALUES (1, 1000.000000000000000000);
INSERT INTO account VALUES (2, 1001.000000000000000000);
INSERT INTO account VALUES (3, 1000.123456789012345678);
CREATE TABLE `receipt` (
  `n` int NOT NULL AUTO_INCREMENT,
  `id` varchar(128) NOT NULL,
  `at` bigint NOT NULL,
  PRIMARY KEY (`n`)
) ENGINE=InnoDB AUTO_INCREMENT=5;
INSERT INTO receipt VALUES (1, 'read', 1);
INSERT INTO receipt VALUES (2, 'interactive', 1799185754);
