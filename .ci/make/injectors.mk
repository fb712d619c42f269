# Each folder of test/injectors/hosts is a module that serves one injector's own code.
HOSTS := $(notdir $(wildcard test/injectors/hosts/*))
# A host may need a newer Go than ours, as Dapr's does. The go command then fetches it.
HOST_GO = GOTOOLCHAIN=auto go -C test/injectors/hosts/$*
# The module whose charts and CRDs install it.
UPSTREAM_azure := github.com/Azure/azure-workload-identity
UPSTREAM_dapr := github.com/dapr/dapr
UPSTREAM_eks := github.com/aws/amazon-eks-pod-identity-webhook
UPSTREAM_istio := istio.io/istio
UPSTREAM_otel := github.com/open-telemetry/opentelemetry-operator
# A host without code of its own names its project's program as its tool.
HOST_MAIN = $(if $(wildcard test/injectors/hosts/$*/*.go),.,tool)

.bin/injectors/%/host: always
	$(HOST_GO) build -trimpath -buildvcs=false -o $(CURDIR)/$@ $(HOST_MAIN)
	ln -sfn "$$($(HOST_GO) list -m -f '{{.Dir}}' $(UPSTREAM_$*))" $(@D)/module
	.ci/tool helm >/dev/null

# The suites cut themselves off from the network, so all that downloads comes first.
.PHONY: test-injectors
test-injectors: build kubebin $(HOSTS:%=.bin/injectors/%/host) ## Run the suites on the injectors' own code. SUITE and FOCUS narrow it.
	SIDECARGUARD_BIN=$(BINARY) go test -v -count=1 -p 2 -timeout 30m ./test/injectors/$(SUITE) $(if $(FOCUS),-ginkgo.focus='$(FOCUS)')

ifneq ($(filter $(INJECTOR),$(HOSTS)),)
demo: kubebin .bin/injectors/$(INJECTOR)/host
endif

.PHONY: lint-injectors
lint-injectors: $(patsubst test/injectors/hosts/%/main.go,lint-host-%,$(wildcard test/injectors/hosts/*/main.go)) ## Vet and lint the injectors' hosts, which needs their dependencies.
# The linter cannot load types for a newer Go than its own, so it runs the checks that need none.
lint-host-%: always
	$(HOST_GO) vet .
	linter=$$(.ci/tool golangci-lint) && "$$linter" run --fast-only test/injectors/hosts/$*/*.go
