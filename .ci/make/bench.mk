BENCH ?= all
BENCH_FLAGS ?=

.PHONY: bench
bench: build ## Measure against the targets in docs/performance.md. Narrow with BENCH=memory BENCH_FLAGS=-pods=10000.
	go build -o .bin/ ./test/bench ./test/bench/baseline
	@SIDECARGUARD_BIN=$(BINARY) exec .bin/bench $(BENCH_FLAGS) $(BENCH)
