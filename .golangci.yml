version: "2"

run:
  tests: true
  build-tags: [browser, disks, record, tools]

linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - revive
    - unconvert
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.*\.Close|fmt\.Fprint(f|ln)?)` is not checked'

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
