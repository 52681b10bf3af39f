MODULE := github.com/breakwater/breakwater
LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Lets the go command fetch the module from this repository.
LOCAL := GOWORK=off GOPRIVATE=$(MODULE) GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0=url.file://$(CURDIR).insteadOf GIT_CONFIG_VALUE_0=https://$(MODULE)

.PHONY: test race lint fuzz simulate soak bench bench-analyzer pin install-check

test:
	go test ./... ./examples/...

race:
	go test -race -timeout 30m ./... ./examples/...

lint:
	go vet ./... ./examples/...
	$(LINT) run ./... ./examples/...
	cd bench && GOWORK=off go vet ./... && GOWORK=off $(LINT) run ./...

FUZZTIME ?= 30s
fuzz:
	@set -e; for file in $$(git grep -l '^func Fuzz' -- '*_test.go'); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9]*\).*/\1/p' $$file); do \
			echo "$$file: $$target"; go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
		done; done

simulate:
	go test ./internal/simulation -timeout 2h -rapid.checks 100000

soak:
	go test ./examples/analyzer/e2e -run '^TestSoak$$' -v -timeout 1h -soak 10m

bench:
	cd bench && GOWORK=off go run .

bench-analyzer:
	go test -p 1 ./examples/... -run '^$$' -bench . -timeout 1h

# Makes examples/ require the library at HEAD. `go install` builds the analyzer
# against that commit, so run this, and commit, after changing the library.
pin:
	cd examples && $(LOCAL) go get $(MODULE)@$$(git rev-parse HEAD) && $(LOCAL) go mod tidy
	sed '/^replace /d' go.work > go.work.new && mv go.work.new go.work
	go work edit -replace $(MODULE)@$$(cd examples && $(LOCAL) go list -m -f '{{.Version}}' $(MODULE))=./

install-check:
	.ci/install-check
