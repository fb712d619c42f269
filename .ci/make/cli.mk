FUZZTIME ?= 2m

.PHONY: fuzz
fuzz: ## Fuzz the command line's file reader, for FUZZTIME.
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) ./cmd/sidecarguard/internal/files
