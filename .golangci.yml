version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - fatcontext
    - forcetypeassert
    - ginkgolinter
    - gocognit
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # The four layers of docs/architecture.md. The fourth may import all below it.
    depguard:
      rules:
        values:
          list-mode: lax
          files: ["**/controllers/model/**", "**/controllers/text/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
            - {pkg: k8s.io/client-go, desc: this package has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package has no client}
        layer-1:
          list-mode: lax
          files: ["**/controllers/apiclient/**", "**/controllers/metrics/**", "**/controllers/leader/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
        layer-2-pure:
          list-mode: lax
          files: ["**/controllers/compliance/**", "**/controllers/limits/**", "**/controllers/diagnose/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
            - {pkg: k8s.io/client-go/rest, desc: this package has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package has no client}
        layer-2:
          list-mode: lax
          files: ["**/controllers/cache/**", "**/controllers/disrupt/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/apiclient
            - github.com/sidecarguard/sidecarguard/controllers/metrics
            - github.com/sidecarguard/sidecarguard/controllers/cache/trim
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
        heal:
          list-mode: lax
          files: ["**/controllers/heal/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/compliance
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
            - {pkg: k8s.io/client-go, desc: this package has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package has no client}
        layer-3:
          list-mode: lax
          files: ["**/controllers/probe/**", "**/controllers/policy/**", "**/controllers/report/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/apiclient
            - github.com/sidecarguard/sidecarguard/controllers/metrics
            - github.com/sidecarguard/sidecarguard/controllers/cache
            - github.com/sidecarguard/sidecarguard/controllers/compliance
            - github.com/sidecarguard/sidecarguard/controllers/diagnose
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
        layer-4:
          files: ["**/controllers/workload/**", "**/controllers/requirement/**"]
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/workload, desc: the two controllers share only what lies below them}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/requirement, desc: the two controllers share only what lies below them}
    exhaustive:
      default-signifies-exhaustive: true
    ginkgolinter:
      forbid-focus-container: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowedPackages:
                - github.com/onsi/ginkgo/v2
                - github.com/onsi/gomega
                - github.com/sidecarguard/sidecarguard/test/internal/fixture
        - name: file-length-limit
          arguments:
            - max: 450
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/sidecarguard/sidecarguard

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
