FUZZTIME ?= 2m

.PHONY: fuzz
fuzz: ## Fuzz the command line's file reader, for FUZZTIME.
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 20x ./cmd/sidecarguard/internal/files
