package mysqld

// Permissive gives the flags that let an ordinary account create triggers and functions, and use LOAD DATA LOCAL.
func Permissive() []string {
	return []string{"--loose-log-bin-trust-function-creators=1", "--local-infile=1"}
}

// Tuned gives the flags of a server for benchmarks, whose baselines need a connection for each client.
func Tuned() []string {
	return append(Permissive(),
		"--max-connections=1200",
		"--max-connect-errors=4294967295",
		"--max-allowed-packet=64M",
		"--innodb-buffer-pool-size=256M",
		"--loose-innodb-redo-log-capacity=256M",
		// MariaDB's name for the same. MySQL ignores it beside the other.
		"--loose-innodb-log-file-size=256M",
	)
}

// sharedFlags make room for the shards of many tests at once, whatever SQL those send.
// Its packets are as large as MySQL's, on MariaDB too.
func sharedFlags() []string {
	return append(Permissive(), "--max-connections=1200", "--max-allowed-packet=64M")
}
