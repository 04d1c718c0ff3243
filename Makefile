GOLANGCI_LINT := 2.12.2
TYPESCRIPT := 5.9.3
TOOLS := $(CURDIR)/.tools

.PHONY: build test lint generate packages

build:
	CGO_ENABLED=0 go build -trimpath -o nodeyard .

# One package at a time, because each runs a control plane. The tests fetch that themselves.
test: packages
	go test -race -count=1 -p 1 -parallel 4 -timeout 40m $(TESTFLAGS) ./...

packages:
	@sh .ci/packages

lint: packages $(TOOLS)/golangci-lint-$(GOLANGCI_LINT)
	go tool templ generate -check
	go vet ./...
	$(TOOLS)/golangci-lint-$(GOLANGCI_LINT)/bin/golangci-lint run ./...
	npx --yes --package typescript@$(TYPESCRIPT) tsc --allowJs --checkJs --strict --noEmit --target es2022 --lib es2022,dom,dom.iterable static/js/*.js
	shellcheck .ci/run .ci/packages

generate:
	go tool templ generate

$(TOOLS)/golangci-lint-%:
	micromamba create --yes --quiet --prefix $@ --override-channels --channel conda-forge golangci-lint=$* || \
		GOBIN=$@/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$*
