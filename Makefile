SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.PHONY: build demo test lint unit system older-ray ray-versions judge soak bench dist image version

# The programs that these targets need are found on PATH, or installed once into .tools/.
with_tools = PATH=$$(scripts/tools.sh $(1)); export PATH
# GOOS and GOARCH are for tidelog, and the program that builds it must run here.
dist = GOOS= GOARCH= go run -exec 'env GOOS=$(GOOS) GOARCH=$(GOARCH)' ./cmd/tidelog/internal/dist
SEEDS ?= 10000
SEED ?= 1

build:
	@$(dist) build

version:
	@$(dist) version

demo:
	@scripts/demo.sh

test: lint unit judge system older-ray

lint:
	@$(call with_tools,test); scripts/lint.sh

# The race detector needs a C compiler. Outside CI the tests run without it where there is none.
unit:
	@if [[ $$(go env CGO_ENABLED) == 1 || $${CI:-} == true ]]; then set -x; go test -race -timeout 30m ./...; \
	else echo "There is no C compiler, so the race detector is off."; go test ./...; fi

# Each of these starts servers of its own and mostly waits for them, so three packages run at a time.
system:
	@$(call with_tools,test); set -x; go test -tags system -p 3 -count 1 -timeout 40m ./...

older-ray:
	@scripts/ray-versions.sh 2.39

ray-versions:
	@scripts/ray-versions.sh 2.37 2.39 2.52 2.54

judge:
	@$(call with_tools,ray); scripts/judge.sh $(SEED)

soak:
	go test ./replay/sim -run 'TestRandomRunsKeepEveryPromise|TestNeglectIsFoundAndCured' -count 1 -timeout 0 \
		-first-seed $(SEED) -seeds $(SEEDS) -neglected-seeds $(SEEDS)

bench:
	@$(call with_tools,ray); scripts/bench.sh "$(ONLY)"

dist:
	@$(dist) all

image:
	@version=$$($(dist) version); scripts/image.sh "$$version"
