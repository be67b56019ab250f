version: "3"

tasks:
  test:
    desc: Run the tests against real servers
    cmds:
      - go test ./... {{.CLI_ARGS}}

  test:servers:
    desc: Run the tests on MySQL 8.0, 8.4, 9 and MariaDB, installing each on first use
    cmds:
      - for: ["8.0", "8.4", "9", mariadb]
        cmd: LOCKSTEP_MYSQLD= LOCKSTEP_MYSQL_VERSION={{.ITEM}} go test -count=1 ./... {{.CLI_ARGS}}

  test:tools:
    desc: Run unmodified frameworks, migration tools and dump programs through the gateway, installing each on first use
    cmds:
      - go test -tags tools -timeout 30m ./internal/e2e/tools {{.CLI_ARGS}}

  test:console:
    desc: Test the console in headless Chromium; add `-- -artifacts` to keep its screenshots
    cmds:
      - .ci/console {{.CLI_ARGS}}

  test:disks:
    desc: Fill disks and cut the power under load (needs Linux and root)
    cmds:
      - .ci/disks

  test:alerts:
    desc: Check and test the alert rules, installing promtool on first use
    cmds:
      - .ci/alerts

  test:sim:
    desc: Run a million seeds of the simulator (about half an hour); FIRST picks the first
    cmds:
      - go test ./testenv/sim -run TestSeeds -timeout 0 -v -seeds 1000000 -first {{.FIRST | default 1}}

  soak:
    desc: Pass 1,000 faults and a million transactions, with separate roles (about an hour on two cores); as root, add `-- --disks`
    cmds:
      - go run ./cmd/lockstep stress --faults 1000 --transactions 1000000 --heal-within 5s {{.CLI_ARGS}}

  soak:serve:
    desc: Pass 1,000 faults and a million transactions, with every role in one process; as root, add `-- --disks`
    cmds:
      - go run ./cmd/lockstep stress --faults 1000 --transactions 1000000 --heal-within 5s --topology serve --clients 1024 {{.CLI_ARGS}}

  soak:servers:
    desc: Run three minutes of stress on MySQL 8.0, 8.4, 9 and MariaDB
    cmds:
      - for: ["8.0", "8.4", "9", mariadb]
        cmd: LOCKSTEP_MYSQLD= LOCKSTEP_MYSQL_VERSION={{.ITEM}} go run ./cmd/lockstep stress --duration 3m {{.CLI_ARGS}}

  test:undo:
    desc: Undo a million deleted rows, and time a small undo behind a binlog of 1 GB
    cmds:
      - go test ./participant/undo -v -run LargeUndo -bench Undo -benchtime 50x -rows 1000000 -binlog-mb 1024

  lint:
    desc: Run go vet and golangci-lint, installing it on first use
    cmds:
      - .ci/lint

  bench:
    desc: Measure Lockstep beside XA and plain commits
    cmds:
      - go run ./cmd/lockstep bench {{.CLI_ARGS}}

  bench:vitess:
    desc: Measure the gateway beside Vitess 24, building it on first use (about five minutes)
    cmds:
      - go run ./cmd/lockstep bench --workload sysbench,transfer-shared --only lockstep,xa,direct,relay,vitess --duration 5s {{.CLI_ARGS}}

  release:
    desc: Build static release archives into bin/; TARGETS picks some, as in TARGETS=linux_amd64
    vars:
      TARGETS: '{{.TARGETS | default "linux_amd64 linux_arm64 darwin_amd64 darwin_arm64"}}'
    cmds:
      - for: {var: TARGETS}
        cmd: |
          target={{.ITEM}}
          CGO_ENABLED=0 GOOS=${target%_*} GOARCH=${target#*_} go build -trimpath -ldflags=-s -o bin/$target/lockstep ./cmd/lockstep
          tar -czf bin/lockstep_$target.tar.gz -C bin/$target lockstep
