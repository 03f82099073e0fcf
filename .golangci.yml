version: "2"

run:
  # Several checkouts, or an editor and a terminal, may lint at once.
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam

  settings:
    depguard:
      rules:
        product:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!${base-path}/internal/sandbox/**"
            - "!${base-path}/cmd/sandbox/**"
            - "!${base-path}/e2e/**"
          deny:
            - pkg: github.com/edgesync/edgesync/internal/sandbox
              desc: the sandbox is never linked into edgesync
            - pkg: github.com/edgesync/edgesync/internal/sandbox/bench
              desc: the benchmark is never linked into edgesync
        stand-ins:
          list-mode: lax
          files:
            - ${base-path}/internal/sandbox/dcos/**
            - ${base-path}/internal/sandbox/nodes/**
            - ${base-path}/internal/sandbox/standin/**
          allow:
            - github.com/edgesync/edgesync/internal/sandbox
          deny:
            - pkg: github.com/edgesync/edgesync
              desc: a stand-in that shares the product's code shares its mistakes
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: error-naming
        - name: error-return
        - name: exported
          arguments:
            - disableStutteringCheck
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: var-naming

  exclusions:
    presets:
      # Close, Flush, os.Remove and the print functions.
      - std-error-handling
    rules:
      # A test helper may take a parameter that every caller sets alike.
      - path: _test\.go$
        linters: [unparam]
      # Clusters before 1.19 serve nothing but the deprecated Ingress types.
      - linters: [staticcheck]
        text: "SA1019: .*v1beta1"

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
