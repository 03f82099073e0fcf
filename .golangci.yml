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
        # Each layer imports only from those above it. docs/architecture.md has the order.
        leaves:
          list-mode: lax
          files: ["${base-path}/internal/text/**", "${base-path}/internal/system/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
        vocabulary:
          list-mode: lax
          files: ["${base-path}/events/**", "${base-path}/migrations/**", "${base-path}/edgelbclient/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/migrations
            - github.com/edgesync/edgesync/edgelbclient
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
        core:
          list-mode: lax
          files: ["${base-path}/internal/core/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/migrations
            - github.com/edgesync/edgesync/edgelbclient
            - github.com/edgesync/edgesync/internal/core
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
            - {pkg: os, desc: the core is pure}
            - {pkg: net/http, desc: the core is pure}
            - {pkg: context, desc: the core is pure}
            - {pkg: sync, desc: the core is pure}
            - {pkg: math/rand, desc: the core is pure}
            - {pkg: crypto/rand, desc: the core is pure}
            - {pkg: k8s.io/client-go, desc: the core is pure}
            - {pkg: github.com/edgesync/edgesync/internal/system, desc: the core is pure}
        store:
          list-mode: lax
          files: ["${base-path}/store/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/migrations
            - github.com/edgesync/edgesync/edgelbclient
            - github.com/edgesync/edgesync/internal/core
            - github.com/edgesync/edgesync/store
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
        sync:
          list-mode: lax
          files: ["${base-path}/sync/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/migrations
            - github.com/edgesync/edgesync/edgelbclient
            - github.com/edgesync/edgesync/internal/core
            - github.com/edgesync/edgesync/store
            - github.com/edgesync/edgesync/sync
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
        journal:
          list-mode: lax
          files: ["${base-path}/internal/journal/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/migrations
            - github.com/edgesync/edgesync/edgelbclient
            - github.com/edgesync/edgesync/internal/core
            - github.com/edgesync/edgesync/store
            - github.com/edgesync/edgesync/sync
            - github.com/edgesync/edgesync/internal/journal
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: it is in a later layer}
        archive:
          list-mode: lax
          files: ["${base-path}/internal/archive/**", "!$test"]
          allow:
            - github.com/edgesync/edgesync/internal/text
            - github.com/edgesync/edgesync/internal/system
            - github.com/edgesync/edgesync/events
            - github.com/edgesync/edgesync/store
          deny:
            - {pkg: github.com/edgesync/edgesync/, desc: an archive needs only the store}
        source:
          list-mode: lax
          files: ["${base-path}/internal/source/**", "!$test"]
          deny:
            - {pkg: github.com/edgesync/edgesync/internal/controller, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/inspect, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/serve, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/install, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/daemon, desc: it is in a later layer}
        controller:
          list-mode: lax
          files: ["${base-path}/internal/controller/**", "!$test"]
          deny:
            - {pkg: github.com/edgesync/edgesync/internal/inspect, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/serve, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/install, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/daemon, desc: it is in a later layer}
        inspect:
          list-mode: lax
          files: ["${base-path}/internal/inspect/**", "!$test"]
          deny:
            - {pkg: github.com/edgesync/edgesync/internal/serve, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/install, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/daemon, desc: it is in a later layer}
        serve:
          list-mode: lax
          files: ["${base-path}/internal/serve/**", "!$test"]
          deny:
            - {pkg: github.com/edgesync/edgesync/internal/install, desc: it is in a later layer}
            - {pkg: github.com/edgesync/edgesync/internal/daemon, desc: it is in a later layer}
        install:
          list-mode: lax
          files: ["${base-path}/internal/install/**", "!$test"]
          deny:
            - {pkg: github.com/edgesync/edgesync/internal/daemon, desc: it is in a later layer}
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
