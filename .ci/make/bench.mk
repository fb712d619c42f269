BENCH ?= all
BENCH_FLAGS ?=
# The first release is measured beside this one, where the clone has its commit. FIRST= leaves it out.
FIRST ?= $(shell git rev-parse --quiet --verify --short '59287d3^{commit}' 2>/dev/null)
FIRST_PROGRAM := $(if $(FIRST),$(CURDIR)/.bin/sidecarguard-$(FIRST))

.PHONY: bench
bench: build $(FIRST_PROGRAM) ## Measure each figure beside its baseline and target. Narrow with BENCH=memory BENCH_FLAGS=-pods=10000.
	go build -o .bin/ ./test/bench ./test/bench/baseline
	@SIDECARGUARD_BIN=$(BINARY) exec .bin/bench -first='$(FIRST_PROGRAM)' $(BENCH_FLAGS) $(BENCH)

$(CURDIR)/.bin/sidecarguard-%:
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $* | tar -x -C "$$source" && \
		cd "$$source" && go build $(TAGS) -o $@ ./cmd/sidecarguard
