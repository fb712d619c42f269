# The chart's appVersion says which version this is. `make tag` sets it.
VERSION := $(shell awk '$$1 == "appVersion:" { print $$2 }' charts/sidecarguard/Chart.yaml)
IMAGE ?= $(if $(REGISTRY),$(REGISTRY)/)sidecarguard:$(VERSION)
# Add darwin-arm64, for example, for the command line alone. The image takes the Linux ones.
PLATFORMS ?= linux-amd64 linux-arm64
DIST ?= .dist

RELEASE_BINARIES = $(PLATFORMS:%=.bin/%/sidecarguard)
ARCHITECTURES = $(patsubst linux-%,%,$(filter linux-%,$(PLATFORMS)))
PREFIX = $(DIST)/sidecarguard-$(VERSION)
CHARTS := sidecarguard sidecarguard-presets

# Go knows best what is out of date.
.PHONY: always
.bin/%/sidecarguard: always
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build $(TAGS) $(VCS) -o $@ \
		-ldflags '-s -w -X $(shell go list -m)/cmd/sidecarguard/internal/version.release=v$(VERSION)' ./cmd/sidecarguard

.PHONY: image push dist publish tag tag-matches
image: $(ARCHITECTURES:%=.bin/linux-%/sidecarguard) ## Write the image for amd64 and arm64 to an OCI archive in .dist, without Docker.
	@mkdir -p $(DIST)
	.ci/image '$(IMAGE)' $(PREFIX)-image.tar $(foreach a,$(ARCHITECTURES),$(a)=.bin/linux-$(a)/sidecarguard)

push: image ## Push that image to REGISTRY=registry.example.com/team, or as IMAGE=NAME:TAG.
	$(if $(findstring /,$(IMAGE)),,$(error $(IMAGE) names no registry: set one like REGISTRY=registry.example.com/team))
	layout=$$(mktemp -d) && trap 'rm -rf "$$layout"' EXIT && tar -xf $(PREFIX)-image.tar -C "$$layout" && \
		$$(.ci/tool crane) push "$$layout" '$(IMAGE)' | tee .bin/pushed

dist: tag-matches image build $(RELEASE_BINARIES) ## Write image, binaries, their SBOMs, charts, install manifest and checksums to .dist.
	for platform in $(PLATFORMS); do cp .bin/$$platform/sidecarguard $(PREFIX)-$$platform; done
	.ci/sbom $(VERSION) $(PREFIX)-image.tar '$(ARCHITECTURES)' $(PLATFORMS:%=$(PREFIX)-%)
	.ci/package-charts '$(IMAGE)' $(DIST) $(CHARTS)
	$(BINARY) manifests --image '$(IMAGE)' >$(PREFIX)-install.yaml
	cd $(DIST) && export LC_ALL=C && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) sidecarguard*-$(VERSION)[-.]* >SHA256SUMS

publish: dist push ## Push the image to REGISTRY and both charts to REGISTRY/charts. List their digests in .bin/pushed, for signing.
	for chart in $(CHARTS); do \
		$$(.ci/tool helm) push $(HELM_PUSH_FLAGS) $(DIST)/$$chart-$(VERSION).tgz 'oci://$(REGISTRY)/charts'; \
		$$(.ci/tool crane) digest --full-ref '$(REGISTRY)/charts/'$$chart:$(VERSION) >>.bin/pushed; \
	done

# Argo CD installs the chart from Git, so the chart at a tag must name that tag's image.
tag-matches:
	@tags=$$(git tag --points-at HEAD 'v*' 2>/dev/null || true); [[ -z $$tags ]] || grep -qxF v$(VERSION) <<<"$$tags" || \
		{ echo "This commit is tagged $$tags, but its charts say $(VERSION). Delete that tag, and run: make tag TO=$${tags#v}" >&2; exit 1; }

tag: ## Commit and tag the release TO=1.2.3. Pushing that tag publishes it.
	@[[ '$(TO)' =~ ^[01]\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$$ ]] || { echo "Name the version, as in: make tag TO=1.2.3. From 2.0.0 on, go install needs another module path." >&2; exit 1; }
	@[[ -z $$(git status --porcelain) ]] || { echo "Commit or stash your changes first." >&2; exit 1; }
	@[[ -z $$(git tag --list v$(TO)) ]] || { echo "The tag v$(TO) exists already." >&2; exit 1; }
	perl -pi -e 's/^(version|appVersion): .*/$$1: $(TO)/' $(CHARTS:%=charts/%/Chart.yaml)
	perl -pi -e 's/(sidecarguard:|VERSION=v)\Q$(VERSION)\E/$${1}$(TO)/g' docs/install.md config/samples/consul-orphans.yaml
	perl -pi -e 's/^## Unreleased$$/## $(TO)/' docs/changelog.md
	.ci/generate-install .
	git commit --all --allow-empty --message='Release v$(TO)'
	git tag --annotate --message=v$(TO) v$(TO)

# The suites cut themselves off from the network, so all that downloads comes first.
.PHONY: e2e
e2e: build kubebin $(RELEASE_BINARIES) ## Run the slow suites in test/release: real kubelet, Argo CD, Prometheus, Consul, dist. SUITE and FOCUS narrow it.
	for tool in argocd consul crane helm regctl syft; do .ci/tool $$tool; done
	SIDECARGUARD_BIN=$(BINARY) go test -v -count=1 -p 2 -timeout 40m ./test/release/$(SUITE) $(if $(FOCUS),-ginkgo.focus='$(FOCUS)')

.PHONY: lint-ship
lint: lint-ship
lint-ship:
	$$(.ci/tool helm) lint --quiet --strict charts/sidecarguard charts/sidecarguard-presets
	$$(.ci/tool actionlint)

.PHONY: vulncheck
vulncheck: ## Look for known vulnerabilities that the product's code can reach. It needs Go's vulnerability database.
	$$(.ci/tool govulncheck) $(TAGS) ./cmd/sidecarguard
