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
    - forbidigo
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
    # The layers of docs/architecture.md. The fifth may import all below it.
    depguard:
      rules:
        layer-1-pure:
          list-mode: lax
          files: ["**/controllers/{model,text}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny: &pure
            - &above {pkg: github.com/sidecarguard/sidecarguard/controllers, desc: "it is not below this package; see docs/architecture.md"}
            - {pkg: k8s.io/client-go/rest, desc: this package has no client}
            - {pkg: k8s.io/client-go/kubernetes, desc: this package has no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package has no client}
        layer-1:
          list-mode: lax
          files: ["**/controllers/{apiclient,metrics,leader}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny: [*above]
        layer-2-pure:
          list-mode: lax
          files: ["**/controllers/{compliance,limits,diagnose}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
          deny: *pure
        layer-2:
          list-mode: lax
          files: ["**/controllers/{cache,disrupt}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/apiclient
            - github.com/sidecarguard/sidecarguard/controllers/metrics
            - github.com/sidecarguard/sidecarguard/controllers/cache/trim
          deny: [*above]
        layer-3-pure:
          list-mode: lax
          files: ["**/controllers/{injector,observed,wake,heal}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/compliance
            - github.com/sidecarguard/sidecarguard/controllers/diagnose
            - github.com/sidecarguard/sidecarguard/controllers/observed
            - github.com/sidecarguard/sidecarguard/controllers/wake
          deny: *pure
        layer-3:
          list-mode: lax
          files: ["**/controllers/{dryrun,policy,report}/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/text
            - github.com/sidecarguard/sidecarguard/controllers/apiclient
            - github.com/sidecarguard/sidecarguard/controllers/metrics
            - github.com/sidecarguard/sidecarguard/controllers/cache
            - github.com/sidecarguard/sidecarguard/controllers/compliance
            - github.com/sidecarguard/sidecarguard/controllers/diagnose
          deny: [*above]
        layer-4:
          list-mode: lax
          files: ["**/controllers/probe/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/controllers/model
            - github.com/sidecarguard/sidecarguard/controllers/injector
            - github.com/sidecarguard/sidecarguard/controllers/diagnose
          deny: *pure
        layer-5:
          files: ["**/controllers/{workload,requirement}/**", "!$test"]
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/workload, desc: the two controllers share only what lies below them}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/requirement, desc: the two controllers share only what lies below them}
        commands:
          files: ["**/cmd/**"]
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/probe, desc: only the controller runs this}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/policy, desc: only the controller runs this}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/report, desc: only the controller runs this}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/disrupt, desc: only the controller runs this}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/workload, desc: only the controller runs this}
            - {pkg: github.com/sidecarguard/sidecarguard/controllers/requirement, desc: only the controller runs this}
        one-command-each:
          list-mode: lax
          files: ["**/cmd/sidecarguard/internal/**", "!**/cli/**", "!$test"]
          allow:
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files
            - github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal
          deny:
            - {pkg: github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal, desc: commands share only the packages that docs/architecture.md lists}
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep)$', msg: this package is told the time}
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
    rules:
      - {linters: [forbidigo], path-except: 'controllers/(injector|observed|wake|heal)/'}
      - {linters: [forbidigo], path: '_test\.go$'}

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
