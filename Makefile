# Outside a checkout of its own (an archive, a copy inside another repository)
# git would describe something else, so it is not asked.
VERSION    ?= $(or $(if $(wildcard .git),$(shell git describe --tags --always --dirty 2>/dev/null)),dev)
PACKAGES   ?= ./...
TEST_FLAGS ?=
DEMO_FLAGS ?=
BENCH_FLAGS ?=
SEEDS      ?= 10000
START      ?= 0
REPEAT     ?= 1
FUZZTIME   ?= 30s

OUTPUT := bin/edgesync
# The commit of the last release, which the benchmark compares with.
RELEASE := a834ea6
LINTER := $(or $(EDGESYNC_TOOLS),.tools)/bin/golangci-lint

# Each set of compiler flags costs a full build of client-go, so there are only
# two: this one, and -race.
BUILD := CGO_ENABLED=0 go build -trimpath

.DEFAULT_GOAL := build
.PHONY: build dist dist-check docs promises test test-race test-quick soak soak-mutants faults fuzz lint demo bench tools clean help
.NOTPARALLEL:

build: ## Build a static bin/edgesync (VERSION=v1.2.3 names it)
	$(BUILD) -ldflags '-s -w -X main.version=$(VERSION)' -o '$(OUTPUT)' ./cmd/edgesync

dist: ## Build tar, deb and rpm files for amd64 and arm64 in dist/ (ARCHES, FORMATS narrow it)
	VERSION='$(VERSION)' deploy/dist.sh

dist-check: ## Install and run the deb, the rpm, the tar, a clone and the Dockerfile's files (as root; needs rpm)
	CI=true CGO_ENABLED=0 go test -trimpath -count=1 -timeout 30m ./e2e -run '^TestInstall' -v -release

docs: ## Regenerate docs/reference/commands.md, the man page and the commented config file
	CGO_ENABLED=0 go test -trimpath -count=1 ./cmd/edgesync -run '^TestReferenceIsCurrent$$' -write-reference

promises: ## At a release, record its API, flags and JSON in testdata/promises
	CGO_ENABLED=0 go test -trimpath -count=1 -timeout 10m ./cmd/edgesync -run '^TestPromisesAreKept$$' -record-promises

# The race detector makes tests up to ten times slower. So it is for the packages
# that share state between goroutines, and for the simulation of whole daemons.
CONCURRENT := /(edgelbclient|store|sync|internal/(system|journal|daemon|controller|source/watch|serve/(api|metrics)|sandbox/sim))(/|$$)
TEST := -count=1 -vet=off -timeout 30m $(TEST_FLAGS)

test: tools lint ## Run everything: lint, then all tests, concurrent code's with -race (PACKAGES, TEST_FLAGS narrow it)
	go list $(PACKAGES) | grep -Ev '$(CONCURRENT)' | CGO_ENABLED=0 xargs -r go test -trimpath $(TEST)
	go list $(PACKAGES) | grep -E '$(CONCURRENT)' | xargs -r go test -race $(TEST)

test-race: tools ## Run all tests with -race, also the daemon in e2e (PACKAGES, TEST_FLAGS narrow it)
	go test -race $(TEST) -timeout 0 $(PACKAGES)

# With no -count=1, Go skips the packages that have not changed since they passed.
test-quick: ## Run the packages' own tests, without lint, -race, e2e and the sandbox (PACKAGES, TEST_FLAGS narrow it)
	go list $(PACKAGES) | grep -Ev '/(e2e|internal/sandbox)(/|$$)' | CGO_ENABLED=0 xargs -r go test -trimpath -vet=off $(TEST_FLAGS)

soak: ## Simulate SEEDS scenarios from seed START on, each REPEAT times, on all cores
	CGO_ENABLED=0 go test -trimpath -count=1 -timeout 0 -v ./internal/sandbox/sim -run '^TestSimulation$$' -seeds $(SEEDS) -start $(START) -repeat $(REPEAT)

soak-mutants: ## Break each guarantee in a copy of the code, and see the simulation catch it
	CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" go test -count=1 -timeout 0 -v ./internal/sandbox/sim -run '^TestMutants$$' -mutants

KILLS ?= 200
CHURN ?= 20m
faults: tools ## Meet the built binary with KILLS kills, CHURN of churn, and every other real fault
	CI=true CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" EDGESYNC_TEST_KILLS='$(KILLS)' EDGESYNC_TEST_CHURN='$(CHURN)' EDGESYNC_TEST_SLOW=1 \
		go test -count=1 -timeout 0 -v ./e2e -run '^Test(KillsAtRandom|RunningDaemonOutlasts|ClockThatSteps|BadReplyOn|EndlessRepliesTo|ChurnLeaves)'

fuzz: ## Run each fuzz target for FUZZTIME (PACKAGES narrows it)
	CGO_ENABLED=0 scripts/fuzz.sh $(FUZZTIME) $(PACKAGES)

# gofmt would descend into .tools, so it is given files instead of a folder.
lint: ## Check code and tests with gofmt, go vet and golangci-lint
	@scripts/tools.sh lint
	@unformatted=$$(find . -name '.?*' -prune -o -name '*.go' -exec "$$(go env GOROOT)/bin/gofmt" -l {} +) && \
	if [ -n "$$unformatted" ]; then echo "run gofmt -w on:"; echo "$$unformatted"; exit 1; fi >&2
	CGO_ENABLED=0 go vet -trimpath $(PACKAGES)
	@if [ -x '$(LINTER)' ]; then \
		echo 'golangci-lint run $(PACKAGES)'; \
		CGO_ENABLED=0 GOFLAGS="$$(go env GOFLAGS) -trimpath" '$(LINTER)' run $(PACKAGES); \
	else \
		echo 'lint: warning: skipped golangci-lint, which is not installed' >&2; \
	fi

demo: build ## Show edgesync at work on loopback (DEMO_FLAGS=--exit ends by itself)
	@scripts/tools.sh demo
	$(BUILD) -o bin/sandbox ./cmd/sandbox
	bin/sandbox demo $(DEMO_FLAGS)

bench: build bin/edgesync-$(RELEASE) ## Measure speed and size against the targets (BENCH_FLAGS='--only pool' narrows it)
	@scripts/tools.sh test
	$(BUILD) -o bin/sandbox ./cmd/sandbox
	bin/sandbox bench --baseline bin/edgesync-$(RELEASE) $(BENCH_FLAGS)

bin/edgesync-$(RELEASE):
	dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && git archive $(RELEASE) | tar -x -C "$$dir" && \
		cd "$$dir" && $(BUILD) -ldflags '-s -w' -o '$(CURDIR)/$@' ./cmd/edgesync

tools: ## Get the programs that the tests need into .tools
	@scripts/tools.sh test

clean: ## Remove what was built, and .tools
	rm -rf bin dist .tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
