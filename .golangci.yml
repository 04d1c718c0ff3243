version: "2"

run:
  build-tags: [machines, release, screenshots]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - intrange
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      package-scope-only: true
      ignore-enum-types: ^(k8s\.io|reflect|debug)
    gosec:
      # The files, programs and addresses that Nodeyard opens are the ones its operator names.
      excludes: [G204, G304, G702, G703, G704]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    rules:
      # Seeded generators, and credentials that are made up.
      - path: _test\.go
        text: "G(101|115|404|705)"
      # The harness is test code that several packages share.
      - path: web/e2e/harness/
        text: "^exported: |G(101|115|404|705)"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/nodeyard/nodeyard]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
