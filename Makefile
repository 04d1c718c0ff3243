GOLANGCI_LINT := 2.12.2
TYPESCRIPT := 5.9.3
HELM := 4.2.0
TOOLS := $(CURDIR)/.tools

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
DIST := dist

comma := ,
IMAGE_ARCHITECTURES = $(subst $() ,$(comma),$(patsubst linux-%,%,$(filter linux-%,$(PLATFORMS))))
STAMP = $(if $(VERSION), -X $(shell go list -m)/web/cli.releaseVersion=$(VERSION))
RUN_HELM = $(or $(shell command -v helm),$(TOOLS)/helm/bin/helm)
# A registry on this machine has no TLS. The image's push knows that by itself.
PLAIN_HTTP = $(if $(filter localhost:% 127.0.0.1:%,$(REGISTRY)),--plain-http)

.PHONY: build dist image release install test test-release test-fast test-edited test-oldest test-machines test-install lint generate packages bench soak fuzz screenshots

build:
	CGO_ENABLED=0 go build -trimpath -o nodeyard .

# kubectl finds a plugin by the second name.
dist:
	rm -rf $(DIST)
	set -e; for target in $(PLATFORMS); do \
		CGO_ENABLED=0 GOOS=$${target%-*} GOARCH=$${target#*-} go build -trimpath -ldflags='-s$(STAMP)' -o $(DIST)/$$target/nodeyard .; \
		ln -s nodeyard $(DIST)/$$target/kubectl-nodeyard; \
		tar -czf $(DIST)/nodeyard-$$target.tar.gz -C $(DIST)/$$target nodeyard kubectl-nodeyard -C $(CURDIR) LICENSE README.md CHANGELOG.md docs deploy; \
		rm -r $(DIST)/$$target; \
	done
	cd $(DIST) && shasum -a 256 *.tar.gz >SHA256SUMS

# An OCI archive in dist/, or with PUSH=registry.example.com/nodeyard:1 a push. It needs no container engine.
image:
	go run ./services/lab/image/makeimage --push='$(PUSH)' --architectures=$(IMAGE_ARCHITECTURES) --linker-flags='$(STAMP)'

# The chart goes last, so that none names an image that is missing.
release: $(TOOLS)/helm
	@echo '$(REGISTRY) $(VERSION)' | grep -Eq '^(localhost|[a-z0-9.-]+[.:][a-z0-9]+)(/[a-z0-9._-]+)* [0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$$' || \
		{ echo 'Name both, as in: make $(MAKECMDGOALS) REGISTRY=registry.example.com/team VERSION=1.0.0' >&2; exit 1; }
	$(MAKE) dist
	$(MAKE) image PUSH=$(REGISTRY)/nodeyard:$(VERSION)
	cp -R deploy/nodeyard $(DIST)/chart
	sed 's|^image: ""|image: $(REGISTRY)/nodeyard:$(VERSION)|' deploy/nodeyard/values.yaml >$(DIST)/chart/values.yaml
	$(RUN_HELM) package $(DIST)/chart --version $(VERSION) --app-version $(VERSION) --destination $(DIST)
	rm -r $(DIST)/chart
	cd $(DIST) && shasum -a 256 *.tgz >>SHA256SUMS
	$(RUN_HELM) push $(PLAIN_HTTP) $(DIST)/nodeyard-$(VERSION).tgz oci://$(REGISTRY)/charts

# A release, and its chart in the cluster of the current context. VALUES names a file.
install: release
	$(RUN_HELM) upgrade --install nodeyard oci://$(REGISTRY)/charts/nodeyard $(PLAIN_HTTP) --version $(VERSION) \
		--namespace nodeyard --create-namespace --reset-then-reuse-values --wait $(if $(VALUES),--values '$(VALUES)')

# One package at a time, because each runs a control plane. The tests fetch that themselves.
# That limit would hold for the compiler too, so "go list" compiles first. "make lint" runs vet.
test: packages $(TOOLS)/helm
	go list -race -export -test -deps ./... >/dev/null
	go test -race -vet=off -count=1 -p 1 -parallel 4 -timeout 40m $(TESTFLAGS) ./...

# Rules, state machines and parsers: no control plane, browser or other program. Go skips the packages that are unchanged.
# Linking takes longer than these tests, so their binaries are kept. Each tree has a folder, since packages' names recur.
test-fast:
	set -e; for tree in services views handlers web; do \
		go test -short -vet=off -ldflags=-s -o $(TOOLS)/tests/$$tree/ $(TESTFLAGS) ./$$tree/...; \
	done

# The same for the packages with uncommitted edits. It leaves out those that import them, which take minutes to build.
test-edited: EDITED = $(wildcard $(shell git diff --name-only HEAD -- '*.go'; git ls-files --others --exclude-standard -- '*.go'))
test-edited:
	go test -short -vet=off $(TESTFLAGS) $(addprefix ./,$(sort $(dir $(EDITED))))

# The main flows on the oldest Kubernetes that is supported.
test-oldest: packages $(TOOLS)/helm
	NODEYARD_KUBE_VERSION=1.29.4 go test -race -vet=off -count=1 -p 1 -parallel 4 $(TESTFLAGS) ./services/drain ./web/e2e \
		-run 'MainFlows|ChartIsReadOnly|Twelve|CordonsSayWho|CordonsAndDrains|DownDeletes|Budget|Dead|Uncordon|SingleReplica'

# Two Debian guests with real kubelets. It builds as a release does, and so shares that build's cache.
test-machines: $(TOOLS)/helm
	@sh .ci/packages machines
	PATH="$$PATH:/usr/sbin:/sbin" CGO_ENABLED=0 GOFLAGS='-trimpath -ldflags=-s' go test -tags machines -vet=off -count=1 -timeout 60m -v ./web/e2e/machines

# A release to a registry of the test's own, and an install from there. It builds for one platform, since each takes minutes.
test-release: $(TOOLS)/helm
	CGO_ENABLED=0 GOFLAGS=-trimpath go test -tags release -vet=off -count=1 -timeout 30m -v ./web/e2e/release

# The archives, and "go install" of the last commit. Windows gets no archive, and must still compile.
test-install: dist
	sh .ci/install
	CGO_ENABLED=0 GOOS=windows go build -trimpath -o /dev/null .

# A figure past its limit fails a command, so the one that has limits comes last.
bench: packages
	go test -run '^$$' -bench . ./services/planning/plan ./services/maintenance
	go test -p 1 -run '^$$' -bench . -benchtime 1x -timeout 90m ./web/e2e/bench $(BENCHFLAGS)

soak:
	go test -run '^$$' -bench Soak -benchtime 1x -timeout 40m ./web/e2e/bench -soak 20m

fuzz:
	for package in hosts/inventory nodes query access/embeds; do go test -run '^$$' -fuzz . -fuzztime 30s ./services/$$package || exit; done

screenshots: packages
	go test -tags screenshots -count=1 ./web/e2e -run TestScreenshots

packages:
	@sh .ci/packages

# It builds as a release does, and so shares that build's cache.
lint: export CGO_ENABLED = 0
lint: export GOFLAGS = -trimpath
# The linter's cache names files by their full path, so two checkouts can't share one.
lint: export GOLANGCI_LINT_CACHE = $(TOOLS)/lint-cache
lint: packages $(TOOLS)/golangci-lint-$(GOLANGCI_LINT)
	go tool templ generate -check
	go vet -tags machines,release,screenshots ./...
	$(TOOLS)/golangci-lint-$(GOLANGCI_LINT)/bin/golangci-lint run ./...
	npx --yes --package typescript@$(TYPESCRIPT) tsc --allowJs --checkJs --strict --noEmit --target es2022 --lib es2022,dom,dom.iterable static/js/*.js web/e2e/testdata/accessibility.js
	shellcheck .ci/run .ci/packages .ci/install services/lab/machines/build-kit.sh services/maintenance/action/*.sh

generate:
	go tool templ generate

$(TOOLS)/golangci-lint-%:
	micromamba create --yes --quiet --prefix $@ --override-channels --channel conda-forge golangci-lint=$* || \
		GOBIN=$@/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*

$(TOOLS)/helm:
	command -v helm || micromamba create --yes --quiet --prefix $@ --override-channels --channel conda-forge kubernetes-helm=$(HELM) || \
		GOBIN=$@/bin go install helm.sh/helm/v4/cmd/helm@v$(HELM)
