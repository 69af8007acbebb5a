# A thin front for the CMake presets.
PRESET ?= release
CMAKE_FLAGS ?=
BUILD := build/$(PRESET)
VENV := build/venv

# `make demo MODEL=yolov5n.onnx IMAGES=pictures` reaches the script through the environment.
export MODEL IMAGES

.PHONY: build test demo lint format clean
.NOTPARALLEL:

build:
	@scripts/install-packages build
	cmake --preset $(PRESET) $(CMAKE_FLAGS)
	cmake --build $(BUILD)

test:
	@scripts/install-packages build test
	cmake --preset $(PRESET) -DKNAPPER_TESTS=ON $(CMAKE_FLAGS)
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc)
	@scripts/make-venv $(VENV) tests/requirements.txt
	$(VENV)/bin/python -m pytest

demo:
	@scripts/install-packages build
	cmake --preset $(PRESET) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --target knapper knapper-yolov5
	@scripts/demo $(BUILD)/bin build/demo

lint:
	@scripts/install-packages build test lint
	cmake --preset release -DKNAPPER_TESTS=ON $(CMAKE_FLAGS)
	cmake --build build/release --target knapper_objects
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/lint

format:
	@scripts/install-packages lint
	@scripts/make-venv $(VENV) tests/requirements.txt
	scripts/lint --format

clean:
	rm -rf build
