# A thin front for the CMake presets.
PRESET ?= release
CMAKE_FLAGS ?=
BUILD := build/$(PRESET)
VENV := build/venv
ARCHITECTURES ?= aarch64 armv7
WHEELS ?= x86_64 aarch64
WITH_TESTS := -DKNAPPER_TESTS=ON -DKNAPPER_PYTHON=ON "-DPython_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python"

# `make demo MODEL=yolov5n.onnx IMAGES=pictures` reaches the script through the environment.
export MODEL IMAGES

.PHONY: build dev package board cross wheels test test-cross test-sanitize test-threads demo lint format clean
.NOTPARALLEL:

build:
	@scripts/install-packages build
	cmake --preset $(PRESET) $(CMAKE_FLAGS)
	cmake --build $(BUILD)

test:
	@scripts/install-packages build test package
	@scripts/make-venv $(VENV) tests/requirements.txt
	cmake --preset $(PRESET) $(WITH_TESTS) $(CMAKE_FLAGS)
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc)
	$(VENV)/bin/python -m pytest --numprocesses $$(nproc)

# While editing: rebuilds only the sources that changed, and runs the C++ tests that TESTS matches.
TESTS ?= .
dev:
	@scripts/install-packages build test
	cmake --preset dev -DKNAPPER_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build/dev --target knapper knapper-run knapper-tests
	ctest --test-dir build/dev --output-on-failure --no-tests=error --parallel $$(nproc) -R "$(TESTS)"

# A .deb and an archive, in the build folder.
package: build
	@scripts/install-packages package
	cmake --preset $(PRESET) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --target package

# On the board itself: the runtime, knapper-run and the demo app, without protobuf or ONNX.
board:
	@scripts/install-packages board
	cmake --preset board $(CMAKE_FLAGS)
	cmake --build build/board

cross:
	@scripts/install-packages cross
	set -e; for preset in $(ARCHITECTURES); do \
	  cmake --preset $$preset $(CMAKE_FLAGS); \
	  cmake --build build/$$preset --target package; \
	done

# In build/wheels, on Debian 12 for x86-64.
wheels:
	@scripts/install-packages wheels
	@scripts/make-venv build/wheels/venv python/requirements.txt
	$(if $(filter x86_64,$(WHEELS)),scripts/build-wheel-libraries build/wheels/libraries)
	set -e; for machine in $(WHEELS); do \
	  cmake --preset wheel-$$machine "-DPython_EXECUTABLE=$(CURDIR)/build/wheels/venv/bin/python" \
	    $(CMAKE_FLAGS); \
	  cmake --build build/wheels/$$machine --target knapper_wheel_programs; \
	  build/wheels/venv/bin/python scripts/pack_wheel.py build/wheels/$$machine; \
	done

test-cross: build
	@scripts/install-packages test emulate
	$(MAKE) cross CMAKE_FLAGS="-DKNAPPER_TESTS=ON $(CMAKE_FLAGS)"
	@scripts/make-venv $(VENV) tests/requirements.txt
	$(VENV)/bin/python -m pytest --numprocesses $$(nproc) tests/cross/emulated.py

# A finding gets its own exit status, as 1 is a refusal.
test-sanitize:
	@scripts/install-packages build test sanitize
	cmake --preset sanitize
	cmake --build build/sanitize --target knapper knapper-run
	@scripts/make-venv $(VENV) tests/requirements.txt
	KNAPPER_BIN=build/sanitize/bin ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99 \
	  $(VENV)/bin/python -m pytest --numprocesses $$(nproc) \
	  tests/compiler/test_random_graphs.py tests/compiler/test_malformed.py

test-threads:
	@scripts/install-packages sanitize
	cmake --preset tsan
	cmake --build build/tsan --target concurrent-instances
	build/tsan/bin/concurrent-instances tests/compatibility/*/*.knap

demo:
	@scripts/install-packages build
	cmake --preset $(PRESET) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --target knapper knapper-yolov5
	@scripts/demo $(BUILD)/bin build/demo

lint:
	@scripts/install-packages build test cross lint
	set -e; for preset in $(ARCHITECTURES); do cmake --preset $$preset $(CMAKE_FLAGS); done
	@scripts/make-venv $(VENV) tests/requirements.txt
	cmake --preset release $(WITH_TESTS) $(CMAKE_FLAGS)
	cmake --build build/release --target knapper_objects
	scripts/lint

format:
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/lint --format

clean:
	rm -rf build
