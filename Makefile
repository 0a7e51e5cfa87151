# A thin front for CMake. See CONTRIBUTING.md for what each target does.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60
CONFIGURE = cmake -G Ninja -S . --log-level=WARNING
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir

.PHONY: all test test-plain test-sanitized lint format demo bench sweep fuzz install package clean

all:
	@scripts/install-packages.sh build
	@test -f $(BUILD)/build.ninja || $(CONFIGURE) -B $(BUILD)
	@cmake --build $(BUILD)

test: test-plain test-sanitized

test-plain:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B $(BUILD) -DHONE_TESTS=ON
	cmake --build $(BUILD)
	$(CTEST) $(BUILD)

test-sanitized:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B $(BUILD)-sanitized -DHONE_TESTS=ON -DHONE_SANITIZE=ON
	cmake --build $(BUILD)-sanitized
	$(CTEST) $(BUILD)-sanitized -LE plain-only

lint:
	@scripts/install-packages.sh build test lint
	scripts/lint.sh

format:
	scripts/lint.sh --format

demo: all
	bench/demo.sh $(BUILD)/hone

bench: all
	bench/run.sh $(BUILD)/hone
	bench/commands.sh $(BUILD)/hone

sweep: all
	@scripts/install-packages.sh stock sweep
	nice /usr/bin/python3 -B bench/sweep/sweep.py $(BUILD)/hone --folder $(BUILD)-sweep $(foreach case,$(CASES),'$(case)')

fuzz:
	@scripts/install-packages.sh build test
	$(CONFIGURE) -B $(BUILD) -DHONE_TESTS=ON
	cmake --build $(BUILD)
	$(CONFIGURE) -B $(BUILD)-fuzz -DCMAKE_C_COMPILER=clang-14 -DHONE_SANITIZE=ON -DHONE_FUZZ=ON
	cmake --build $(BUILD)-fuzz --target fuzzers
	tests/fuzz/run.sh $(BUILD)-fuzz $(BUILD) $(FUZZ_SECONDS) $(FUZZERS)

install: all
	cmake --install $(BUILD) --prefix '$(patsubst ~/%,$(HOME)/%,$(PREFIX))'

package: all
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD) $(BUILD)-sanitized $(BUILD)-fuzz $(BUILD)-sweep
