SEED ?= $(shell date +%s)
DURATION ?= 20m
RACE_BINARY := $(CURDIR)/.bin/sidecarguard-race

.PHONY: faults soak soak-short
faults: build kubebin ## Run the suites in test/faults. FOCUS narrows them.
	SIDECARGUARD_BIN=$(BINARY) go test -count=1 -p 3 -timeout 30m $$(go list ./test/faults/... | grep -Ev '/(soak|stage)$$') \
		$(if $(FOCUS),-v -ginkgo.v -ginkgo.focus='$(FOCUS)')

# The time-outs are off since DURATION may be any length. Each wait inside has its own.
soak: kubebin ## Mix faults at random from SEED for DURATION, under the race detector, which needs a C compiler.
	CGO_ENABLED=1 go build -race -o $(RACE_BINARY) ./cmd/sidecarguard
	SIDECARGUARD_BIN=$(RACE_BINARY) go test -count=1 -timeout 0 -v ./test/faults/soak \
		-ginkgo.v -ginkgo.timeout=0 -ginkgo.seed=$(SEED) -duration=$(DURATION)

soak-short:
	$(MAKE) soak SEED=1 DURATION=2m

CI_TARGETS += faults soak-short
