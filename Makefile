# ENGINE is postgres or mysql. ARGS goes to riffle dev, go test or the benchmark.
ENGINE ?= postgres
ARGS ?=
SOAK ?= 30m
# make fuzz runs each target that matches FUZZ for FUZZ_TIME.
FUZZ ?= .
FUZZ_TIME ?= 20s

INSTALL_SERVERS := go run ./internal/localdb/install
LINT_VERSION := v2.15.0
LINT := $(or $(shell command -v golangci-lint),bin/golangci-lint)

.PHONY: build clients dist demo test test-postgres test-mysql test-packages soak fuzz bench lint tools

build: tools
	go build -o bin/riffle ./cmd/riffle

dist: tools
	deploy/dist.sh

demo: build
	@$(INSTALL_SERVERS) $(ENGINE)
	bin/riffle dev --engine $(ENGINE) --demo $(ARGS)

clients:
	@integration/clients/install.sh

test: tools clients
	@$(INSTALL_SERVERS) postgres mysql sysbench prometheus
	@$(MAKE) --no-print-directory -j3 --keep-going test-packages $(addprefix test-,$(or $(RIFFLE_TEST_ENGINE),postgres mysql))

# These go side by side, since they spend much of their time waiting.
test-postgres test-mysql:
	RIFFLE_TEST_ENGINE=$(@:test-%=%) go test -count=1 -timeout 20m $(ARGS) ./integration

test-packages:
	go test -count=1 -timeout 20m -p 1 $(ARGS) $$(go list ./... | grep -vx riffle/integration)

soak: tools
	@$(INSTALL_SERVERS) $(ENGINE)
	go build -race -o bin/riffle-race-$(ENGINE) ./cmd/riffle
	RIFFLE_TEST_ENGINE=$(ENGINE) RIFFLE_TEST_BINARY="$(CURDIR)/bin/riffle-race-$(ENGINE)" RIFFLE_TEST_SOAK=$(SOAK) \
		go test -count=1 -timeout 0 -v $(ARGS) ./integration/soak

fuzz: tools
	@$(INSTALL_SERVERS) postgres mysql
	@grep -ro --include='*_test.go' '^func Fuzz[A-Za-z]*' . | sed 's|/[^/]*:func | |' | sort | grep -E '$(FUZZ)' | \
	while read -r package target; do \
		echo "$$package $$target"; \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 200x $(ARGS) $$package </dev/null || exit 1; \
	done

bench: build
	@$(INSTALL_SERVERS) $(ENGINE) $(if $(filter postgres,$(ENGINE)),pgbouncer)
	go run ./bench --engine $(ENGINE) $(ARGS)

lint: tools $(LINT)
	$(LINT) run ./...
	go vet ./...

bin/golangci-lint:
	GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

tools:
	@command -v go >/dev/null || { echo "Riffle needs Go 1.26 or later: see https://go.dev/doc/install"; exit 1; }
	@command -v $$(go env CC) >/dev/null || { echo "Postgres's parser needs a C compiler:" \
		"sudo apt-get install build-essential, sudo dnf install gcc, or xcode-select --install"; exit 1; }
