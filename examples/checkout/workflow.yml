# For .github/workflows/. Put your own tests in place of `go run .`
name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.27"
      - run: go install github.com/lockstep/lockstep/cmd/lockstep@latest
      - run: >-
          lockstep dev --shard orders=orders.sql --shard stock=stock.sql --shard ledger=ledger.sql
          --stream 'orders=orders.>' -- sh -c 'go run . && lockstep binlogcheck'
