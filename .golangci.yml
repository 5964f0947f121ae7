version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errname
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - misspell
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # When one of these fails the connection ends, and OnClose says why.
        - (*github.com/ringloop/ringloop/reactor.Conn).Write
        - (*github.com/ringloop/ringloop/reactor.Conn).WriteShared
        - (*github.com/ringloop/ringloop/reactor.Conn).CloseWrite
        - (*github.com/ringloop/ringloop/reactor.Conn).Close
        # When one of these fails the server logs it and deals with the client, or the client has gone.
        - (github.com/ringloop/ringloop/reactor/http1.Response).Header
        - (github.com/ringloop/ringloop/reactor/http1.Response).Send
        - (github.com/ringloop/ringloop/reactor/http1.Response).End
    errorlint:
      comparison: false # System calls return a bare errno, and the hot path compares it.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB)\.Skip(f|Now)?$
          msg: use testkit.Unavailable, which fails in CI
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-strings
        - name: errorf
        - name: exported
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
    staticcheck:
      # QF are matters of taste; revive checks the comments.
      checks: [all, -QF*, -ST1000, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing.
    rules:
      - path: internal/testkit/(testkit|elsewhere|systems)\.go
        linters: [forbidigo]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
