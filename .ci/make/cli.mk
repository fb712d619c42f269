FUZZTIME ?= 2m

.PHONY: fuzz
fuzz: ## Fuzz the command line's file reader and the cache's protobuf trimmer, each for FUZZTIME.
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) -fuzzminimizetime 20x ./cmd/sidecarguard/internal/files
	go test -run '^$$' -fuzz FuzzTrim -fuzztime $(FUZZTIME) -fuzzminimizetime 20x ./controllers/cache/trim
