# Further targets live in .ci/make/*.mk. A "## text" after a target lists it in `make help`.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

export CGO_ENABLED := 0
# So that tests, tools and the release share their compiled packages.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath
export K8S ?= 1.34
# The linter's cache keeps absolute paths. Shared, it reports another clone's files, and misses their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.bin/lint-cache

BINARY := $(CURDIR)/.bin/sidecarguard
# Go's linker drops unused methods, a fifth of the binary, only while no template can run. gRPC's trace page has one.
TAGS := -tags grpcnotrace
# Go records the commit wherever Git can tell it, whatever the user's GOFLAGS say.
VCS := -buildvcs=$(if $(shell git rev-parse --verify --quiet HEAD 2>/dev/null),auto,false)
CONTROLLER_GEN := go tool -modfile=$(CURDIR)/.ci/tools/go.mod controller-gen
SUITE ?= ...
FOCUS ?=
# TIER=full adds the specs that are labelled slow. A FOCUS finds them in either tier.
TIER ?= quick
# Specs mostly wait, so several suites share the cores, and so do several specs of the healing suite.
SUITES_AT_ONCE ?= 4
SPECS_AT_ONCE ?= 8

.PHONY: help
help: ## List the targets. K8S=1.30, 1.34 or 1.37 picks the local cluster's version.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build .bin/sidecarguard.
	go build $(TAGS) $(VCS) -o $(BINARY) ./cmd/sidecarguard

.PHONY: demo playground
demo: ## Play an injector outage, and its healing, on a local cluster.
playground: ## Run a local cluster with sidecarguard installed, until Ctrl-C.
demo playground: build
	go build -o .bin/demo ./test/demo
	@SIDECARGUARD_BIN=$(BINARY) exec .bin/demo $@

.PHONY: test
test: test-unit test-e2e ## Run the unit tests and every suite on the local cluster. TIER=full adds the slow specs.

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster.
	go test $$(go list ./... | grep -Ev '/test/(e2e|faults|release|injectors)/')

.PHONY: test-race
test-race: ## Run the product's unit tests under the race detector, which needs a C compiler.
	CGO_ENABLED=1 go test -race ./cel/... ./controllers/... ./cmd/...

CI_TARGETS += test-race

REPORTS := $(CURDIR)/.bin/reports
ALL_SUITES := $(notdir $(wildcard test/e2e/*))
# The longest start first.
LONG_SUITES := $(if $(filter full,$(TIER)),cli watch install) healing core giveway beyond harm
SUITES = $(if $(filter ...,$(SUITE)),$(LONG_SUITES) $(filter-out $(LONG_SUITES),$(ALL_SUITES)),$(SUITE))
LABELS = $(if $(FOCUS)$(filter full,$(TIER)),,!slow)

.PHONY: test-e2e
test-e2e: build kubebin ## Run the suites in test/e2e, and list what they skipped. Narrow with SUITE=core FOCUS='regexp'.
	$(if $(filter quick full,$(TIER)),,$(error TIER=$(TIER) is neither quick nor full))
	$(if $(filter-out $(ALL_SUITES),$(SUITES)),$(error SUITE=$(SUITE) is not among: $(ALL_SUITES)))
	@rm -rf $(REPORTS)
	go build -o .bin/ github.com/onsi/ginkgo/v2/ginkgo ./test/summary
	go test -c -o .bin/suites/ $(SUITES:%=./test/e2e/%)
	@failed=0; \
	$(MAKE) --no-print-directory --keep-going --jobs=$(SUITES_AT_ONCE) $(SUITES:%=suite-%) || failed=1; \
	.bin/summary $(if $(FOCUS)$(filter-out ...,$(SUITE)),,-reasons) $(REPORTS)/*.json; \
	exit $$failed

# Ginkgo runs a compiled suite in the folder that it lies in. Only healing is written for several processes.
suite-%:
	@ln -f .bin/suites/$*.test test/e2e/$*/
	@trap 'rm test/e2e/$*/$*.test' EXIT; \
	SIDECARGUARD_BIN=$(BINARY) .bin/ginkgo --procs=$(if $(filter healing,$*),$(SPECS_AT_ONCE),1) --timeout=30m --silence-skips \
		--label-filter='$(LABELS)' --output-dir=$(REPORTS) --json-report=$*.json \
		$(if $(FOCUS),-v --focus='$(FOCUS)',--succinct --no-color) test/e2e/$*/$*.test $(if $(FOCUS),,>.bin/suites/$*.log 2>&1 || { cat .bin/suites/$*.log; exit 1; })

.PHONY: kubebin
kubebin: ## Install the local cluster's Kubernetes programs, and print their folder.
	@go run ./test/kubebin

# generate-into writes the generated files under a folder.
define generate-into
	$(CONTROLLER_GEN) object paths=./api/... output:object:dir=$(1)/api/v1alpha1
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=$(1)/config/crd
	.ci/generate-install $(1)
	go run ./cmd/sidecarguard/internal/cli/reference $(1)
endef

.PHONY: generate
generate: ## Regenerate deep copies, CRDs, the kustomizations, the files that the charts copy, and the reference pages.
	$(call generate-into,.)

.PHONY: lint
lint: lint-generated ## Run go vet and golangci-lint, and check that generated files are current.
	go vet ./...
	linter=$$(.ci/tool golangci-lint) && "$$linter" run

.PHONY: lint-generated
lint-generated:
	@rm -rf .bin/generated
	$(call generate-into,.bin/generated)
	@cd .bin/generated && find . -type f | while read -r file; do \
		diff -u "$(CURDIR)/$$file" "$$file" || { echo "$$file is out of date: run make generate" >&2; exit 1; }; \
	done

-include .ci/make/*.mk

# `.ci/run full` calls this. A .mk file adds to it with CI_TARGETS += its-target.
.PHONY: ci-extra
ci-extra: $(CI_TARGETS)
