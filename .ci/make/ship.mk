# The chart's appVersion is the one place that says which version this is.
VERSION := $(shell awk '$$1 == "appVersion:" { print $$2 }' charts/sidecarguard/Chart.yaml)
IMAGE ?= $(if $(REGISTRY),$(REGISTRY)/)sidecarguard:$(VERSION)
# Add darwin-arm64, for example, for the command line alone. The image takes the Linux ones.
PLATFORMS ?= linux-amd64 linux-arm64
DIST ?= .dist

RELEASE_BINARIES = $(PLATFORMS:%=.bin/%/sidecarguard)
IMAGE_PLATFORMS = $(filter linux-%,$(PLATFORMS))
IMAGE_ARCHIVE = $(DIST)/sidecarguard-$(VERSION)-image.tar
PACK = .bin/image -name '$(IMAGE)' $(1) $(foreach p,$(IMAGE_PLATFORMS),$(p:linux-%=%)=.bin/$(p)/sidecarguard)
PACK_NEEDS = .bin/image $(IMAGE_PLATFORMS:%=.bin/%/sidecarguard)

# Go knows best what is out of date.
.PHONY: always
.bin/%/sidecarguard: always
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build $(TAGS) -buildvcs=false -o $@ \
		-ldflags '-s -w -X $(shell go list -m)/cmd/sidecarguard/internal/cli.version=v$(VERSION)' ./cmd/sidecarguard
.bin/image: always
	go build -C .ci/image -o $(CURDIR)/$@ .

.PHONY: image push dist
image: $(PACK_NEEDS) ## Write the image for amd64 and arm64 to an OCI archive in .dist, without Docker.
	@mkdir -p $(DIST)
	$(call PACK,-archive $(IMAGE_ARCHIVE))

push: $(PACK_NEEDS) ## Push that image to REGISTRY=registry.example.com/team, or as IMAGE=NAME:TAG.
	$(call PACK,-push)

dist: image build $(RELEASE_BINARIES) ## Write image, binaries, packaged charts, install manifest and checksums to .dist.
	for platform in $(PLATFORMS); do cp .bin/$$platform/sidecarguard $(DIST)/sidecarguard-$(VERSION)-$$platform; done
	$$(.ci/tool helm) package charts/sidecarguard charts/sidecarguard-presets --destination $(DIST)
	$(BINARY) manifests --image '$(IMAGE)' >$(DIST)/sidecarguard-$(VERSION)-install.yaml
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) sidecarguard*-$(VERSION)[-.]* >SHA256SUMS

# The suites cut themselves off from the network, so all that downloads comes first.
.PHONY: e2e
e2e: build kubebin $(PACK_NEEDS) ## Run the slow suites in test/release: real kubelet, Argo CD, Prometheus, Consul, dist. SUITE and FOCUS narrow it.
	.ci/tool helm && .ci/tool argocd && .ci/tool consul
	SIDECARGUARD_BIN=$(BINARY) go test -v -count=1 -p 2 -timeout 40m ./test/release/$(SUITE) $(if $(FOCUS),-ginkgo.focus='$(FOCUS)')

.PHONY: lint-ship
lint: lint-ship
lint-ship:
	$$(.ci/tool helm) lint --quiet --strict charts/sidecarguard charts/sidecarguard-presets
	cd .ci/image && go vet ./... && $$(../tool golangci-lint) run
