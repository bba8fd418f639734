version: "2"

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - lll
    - makezero
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    lll:
      line-length: 120
      tab-width: 1
    nolintlint:
      require-explanation: true
      require-specific: true
    thelper:
      # Table-driven suites take functions of *testing.T that are tests, not helpers.
      test:
        begin: false
      benchmark:
        begin: false
  exclusions:
    presets:
      # Errors of Close, of removing temporary files and of printing.
      - std-error-handling
    rules:
      # The API's types reach their only field through a conversion; see wrap.go.
      - path: ^[a-z]+\.go$
        linters: [unused]
        text: "^field impl is unused"
      # Tests join a few strings, and += reads better.
      - path: _test\.go$
        linters: [modernize]
        text: "^stringsbuilder:"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/doorbell/doorbell

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
