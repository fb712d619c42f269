# Further targets live in .ci/make/*.mk. A "## text" after a target lists it in `make help`.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

export CGO_ENABLED := 0
# So that tests, tools and the release share their compiled packages.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath
export K8S ?= 1.34

BINARY := $(CURDIR)/.bin/sidecarguard
# Go's linker drops unused methods, a fifth of the binary, only while no template can run. gRPC's trace page has one.
TAGS := -tags grpcnotrace
CONTROLLER_GEN := go tool -modfile=$(CURDIR)/.ci/tools/go.mod controller-gen
SUITE ?= ...
FOCUS ?=
# Suites mostly wait, so several share the cores.
SUITES_AT_ONCE ?= 3

.PHONY: help
help: ## List the targets. K8S=1.30, 1.34 or 1.37 picks the local cluster's version.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build .bin/sidecarguard.
	go build $(TAGS) -o $(BINARY) ./cmd/sidecarguard

.PHONY: demo playground
demo: ## Play an injector outage, and its healing, on a local cluster.
playground: ## Run a local cluster with sidecarguard installed, until Ctrl-C.
demo playground: build
	go build -o .bin/demo ./test/demo
	@SIDECARGUARD_BIN=$(BINARY) exec .bin/demo $@

.PHONY: test
test: test-unit test-e2e ## Run the unit tests and every suite on the local cluster.

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster.
	go test $$(go list ./... | grep -Ev '/test/(e2e|faults|release)/')

.PHONY: test-e2e
test-e2e: build kubebin ## Run the suites in test/e2e. Narrow with SUITE=core FOCUS='regexp'.
	SIDECARGUARD_BIN=$(BINARY) go test -count=1 -p $(SUITES_AT_ONCE) -timeout 30m ./test/e2e/$(SUITE) \
		$(if $(FOCUS),-v -ginkgo.v -ginkgo.focus='$(FOCUS)')

.PHONY: kubebin
kubebin: ## Install the local cluster's Kubernetes programs, and print their folder.
	@go run ./test/kubebin

# generate-into writes the generated files under a folder.
define generate-into
	$(CONTROLLER_GEN) object paths=./api/... output:object:dir=$(1)/api/v1alpha1
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=$(1)/config/crd
	.ci/generate-install $(1)
endef

.PHONY: generate
generate: ## Regenerate deep copies, CRDs, the kustomizations and the files that the charts copy.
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

# A .mk file adds to this with CI_TARGETS += its-target.
.PHONY: ci-extra
ci-extra: $(CI_TARGETS)
