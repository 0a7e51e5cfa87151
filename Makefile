# A thin front for CMake. See CONTRIBUTING.md for what each target does.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 60
CONFIGURE = cmake -G Ninja -S . --log-level=WARNING
CTEST = ctest --output-on-failure --no-tests=error -j $(JOBS) --test-dir

.PHONY: all build-plain build-sanitized build-threads test test-plain test-sanitized test-threads
.PHONY: lint format demo bench sweep fuzz install package clean

all:
	@scripts/install-packages.sh build
	@test -f $(BUILD)/build.ninja || $(CONFIGURE) -B $(BUILD)
	@cmake --build $(BUILD)

test: test-plain test-sanitized test-threads

build-plain:
	@scripts/install-packages.sh build test-build
	$(CONFIGURE) -B $(BUILD) -DHONE_TESTS=ON $(if $(WERROR),-DHONE_WERROR=ON)
	cmake --build $(BUILD)

build-sanitized:
	@scripts/install-packages.sh build test-build
	$(CONFIGURE) -B $(BUILD)-sanitized -DHONE_TESTS=ON -DHONE_SANITIZE=ON
	cmake --build $(BUILD)-sanitized

build-threads:
	@scripts/install-packages.sh build test-build
	$(CONFIGURE) -B $(BUILD)-threads -DHONE_TESTS=ON -DHONE_SANITIZE_THREADS=ON
	cmake --build $(BUILD)-threads --target hone

test-plain: build-plain
	@scripts/install-packages.sh test
	$(CTEST) $(BUILD)

test-sanitized: build-sanitized
	@scripts/install-packages.sh test
	$(CTEST) $(BUILD)-sanitized -LE plain-only

# gcc 12's ThreadSanitizer cannot start where the kernel randomizes more than 28 bits of an address.
test-threads: build-threads
	@scripts/install-packages.sh test
	TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize $(CTEST) $(BUILD)-threads -L threads

lint:
	@scripts/install-packages.sh build test-build lint
	scripts/lint.sh

format:
	scripts/lint.sh --format

demo: all
	bench/demo.sh $(BUILD)/hone

bench: all
	bench/run.sh $(BUILD)/hone
	bench/commands.sh $(BUILD)/hone
	bench/allocator.sh $(BUILD)/hone
	bench/large.sh $(BUILD)/hone
	bench/debugging.sh $(BUILD)/hone
	bench/stale.sh $(BUILD)/hone

sweep: all
	@scripts/install-packages.sh stock sweep
	nice /usr/bin/python3 -B bench/sweep/sweep.py $(BUILD)/hone --folder $(BUILD)-sweep -j $(JOBS) \
	    $(foreach case,$(CASES),'$(case)')

fuzz: build-plain
	@scripts/install-packages.sh test
	$(CONFIGURE) -B $(BUILD)-fuzz -DCMAKE_C_COMPILER=clang-14 -DHONE_SANITIZE=ON -DHONE_FUZZ=ON
	cmake --build $(BUILD)-fuzz --target fuzzers
	tests/fuzz/run.sh $(BUILD)-fuzz $(BUILD) $(FUZZ_SECONDS) $(FUZZERS)

install: all
	cmake --install $(BUILD) --prefix '$(patsubst ~/%,$(HOME)/%,$(PREFIX))'

package: all
	cd $(BUILD) && cpack

clean:
	rm -rf $(BUILD) $(BUILD)-sanitized $(BUILD)-threads $(BUILD)-fuzz $(BUILD)-sweep
