SEED ?= $(shell date +%s)
WORLDS ?= 3
# Each world has two control planes. It mostly waits, so several share the cores.
WORLDS_AT_ONCE ?= 3
CONTROLLER ?= $(BINARY)
DURATION ?= 20m
RACE_BINARY := $(CURDIR)/.bin/sidecarguard-race
# The time-out is off since a run may be any length. Each wait inside has its own.
PLAY = go test -C test/faults/worlds -count=1 -timeout 0 -seed=$(SEED)

.PHONY: faults worlds cold-starts soak worlds-short
faults: build kubebin ## Run the suites in test/faults. FOCUS narrows them.
	SIDECARGUARD_BIN=$(BINARY) go test -count=1 -p 3 -timeout 30m $$(go list ./test/faults/... | grep -Ev '/(worlds|stage)$$') \
		$(if $(FOCUS),-v -ginkgo.v -ginkgo.focus='$(FOCUS)')

worlds: build kubebin ## Play WORLDS random clusters from SEED on, with sidecarguard and without. CONTROLLER is another build.
	SIDECARGUARD_BIN=$(abspath $(CONTROLLER)) $(PLAY) -run TestWorlds -parallel $(WORLDS_AT_ONCE) -worlds=$(WORLDS)

cold-starts: build kubebin ## Ask plan --cold-start in WORLDS random clusters from SEED on, and then recreate every pod.
	SIDECARGUARD_BIN=$(BINARY) $(PLAY) -run TestColdStarts -parallel $(WORLDS_AT_ONCE) -worlds=$(WORLDS)

soak: kubebin ## Play the world of SEED for DURATION, under the race detector, which needs a C compiler.
	CGO_ENABLED=1 go build -race -o $(RACE_BINARY) ./cmd/sidecarguard
	SIDECARGUARD_BIN=$(RACE_BINARY) $(PLAY) -run TestSoak -duration=$(DURATION)

worlds-short:
	$(MAKE) worlds SEED=1 WORLDS=3
	$(MAKE) cold-starts SEED=1 WORLDS=50 WORLDS_AT_ONCE=5
	$(MAKE) soak SEED=1 DURATION=90s

CI_TARGETS += faults worlds-short
