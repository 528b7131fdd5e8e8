# Each target sets up what it needs, from nothing but Python and a C compiler.
PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
VENV ?= .venv
ORACLE ?= .venv-oracle
COMPANIONS ?= .venv-companions
PEERS ?= .venv-peers
BASE ?= HEAD~1
BIN := $(VENV)/bin
SOURCES := setup.py pyproject.toml $(wildcard protos/*.proto) \
	$(shell find csm include -name '*.pyx' -o -name '*.pxd' -o -name '*.c' -o -name '*.h')

.PHONY: build demo test lint test-oracle test-lowest test-cross test-macos test-install fuzz sanitize race bench bench-compare clean

build: $(VENV)/.built

demo: build
	$(BIN)/python examples/digits/demo.py

test: build
	$(BIN)/python -m pytest -q

# A stub may leave out what no Python module uses, since mypy refuses any use of it.
COMPILED_MODULES = $(subst /,.,$(basename $(shell find csm -name '*.pyi')))

lint: build
	$(BIN)/pip install -q cython-lint import-linter mypy ruff types-protobuf
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $$(find csm -name '*.pyx' -o -name '*.pxd')
	$(BIN)/mypy
	$(BIN)/python tests/layers.py
	$(BIN)/stubtest --concise --mypy-config-file pyproject.toml --allowlist tests/stubtest_allowlist.txt \
		--ignore-missing-stub --ignore-disjoint-bases $(COMPILED_MODULES)

# TensorFlow gets an environment of its own, so that nothing else can come to depend on it.
# Its companion libraries get another, because ydf-tf is built for an earlier release.
test-oracle: build $(ORACLE)/.ready $(COMPANIONS)/.ready
	$(ORACLE)/bin/python -m pytest -q tests/oracle
	$(COMPANIONS)/bin/python -m pytest -q tests/oracle/companions

# Other builds are made in copies of the tree, so that the working build stays as it is.
COPY_TO = mkdir -p $(1) && git ls-files -co --exclude-standard | tar -cT - --ignore-failed-read | tar -xC $(1)
KERNEL_TESTS := tests/native tests/runtime tests/ops tests/saved_model/test_answers.py
MINUTES ?= 5

# NEON under qemu, then AVX-512's vector and tile sizes in portable C.
test-cross: $(VENV)/.build-tools
	$(call COPY_TO,build/arm64)
	cd build/arm64 && tests/cross/arm64.sh $(abspath $(BIN))/python
	cd build/arm64 && ./python -m pytest -q $(KERNEL_TESTS)
	$(call COPY_TO,build/wide) && cp -a csm build/wide
	cd build/wide && tests/cross/wide.sh $(abspath $(BIN))/python
	cd build/wide && $(abspath $(BIN))/python -m pytest -q $(KERNEL_TESTS)

test-macos: build
	$(BIN)/pip install -q ziglang
	$(BIN)/python -m pytest -q tests/cross/macos.py

# The lowest releases have wheels only for the oldest Python.
test-lowest: | $(BIN)/python
	$(BIN)/pip install -q uv
	rm -rf build/lowest && $(call COPY_TO,build/lowest)
	$(OLDEST_PYTHON) -m venv build/lowest/.venv
	$(BIN)/uv pip compile -q pyproject.toml --extra test --resolution lowest-direct \
		--python build/lowest/.venv > build/lowest/versions.txt
	cd build/lowest && .venv/bin/pip install -q -r versions.txt -e .
	cd build/lowest && .venv/bin/python -m pytest -q $(OPTIONS)

test-install:
	tests/install.sh $(PYTHON)

fuzz: build
	$(BIN)/python -m tests.fuzz models $(OPTIONS)
	$(BIN)/python -m tests.fuzz graphs $(OPTIONS)

# MINUTES is for each fuzzer and each parser.
sanitize: $(VENV)/.build-tools
	$(call COPY_TO,build/sanitized)
	cd build/sanitized && tests/fuzz/sanitized.sh $(abspath $(BIN))/python
	cd build/sanitized && ./python -m pytest -q $(KERNEL_TESTS) tests/hostile
	cd build/sanitized && ./python -m tests.fuzz models --minutes $(MINUTES)
	cd build/sanitized && ./python -m tests.fuzz graphs --minutes $(MINUTES)
	cd build/sanitized && for parser in $$(./python -m tests.fuzz.guided); do \
		./python -m tests.fuzz.guided $$parser -max_total_time=$$((60 * $(MINUTES))) || exit; done

race: build asv_bench/models/.exported
	$(BIN)/python asv_bench/race/race.py asv_bench/models --peer-python $(PEERS)/bin/python $(OPTIONS)

bench: $(BIN)/asv asv_bench/models/.exported
	cd asv_bench && ../$(BIN)/asv run --python=same $(OPTIONS)

# Builds both commits, and fails if a benchmark is a fifth slower at HEAD than at BASE.
bench-compare: $(BIN)/asv asv_bench/models/.exported
	cd asv_bench && ../$(BIN)/asv continuous --factor 1.2 --interleave-rounds $(OPTIONS) $(BASE) HEAD

clean:
	rm -rf build $(VENV) $(ORACLE) $(COMPANIONS) $(PEERS) asv_bench/models csm.egg-info csm/lib csm/include csm/proto/schema.bin
	find csm -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install -q -e '.[test]'
	touch $@

$(VENV)/.build-tools: | build
	$(BIN)/pip install -q 'setuptools>=77' 'Cython>=3.3' grpcio-tools
	touch $@

$(ORACLE)/.ready: tests/oracle/requirements.txt
	$(PYTHON) -m venv $(ORACLE)
	$(ORACLE)/bin/pip install -q -r $<
	$(ORACLE)/bin/pip install -q --no-deps 'tf_keras==2.22.*' tensorflow-serving-api
	touch $@

# With their dependencies, these would bring the far larger `tensorflow` beside `tensorflow-cpu`.
$(COMPANIONS)/.ready: tests/oracle/companions/requirements.txt
	$(PYTHON) -m venv $(COMPANIONS)
	$(COMPANIONS)/bin/pip install -q --no-compile -r $<
	$(COMPANIONS)/bin/pip install -q --no-compile --no-deps 'keras-hub==0.32.*' 'tokenizers<1' \
		'tensorflow-text==2.21.*' 'ydf-tf==2.21.*'
	touch $@

$(BIN)/asv: | build
	$(BIN)/pip install -q asv virtualenv
	cd asv_bench && ../$(BIN)/asv machine --yes

$(PEERS)/.ready: asv_bench/race/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -q -r $<
	$(PEERS)/bin/pip install -q --no-deps tf2onnx
	$(PEERS)/bin/pip uninstall -qy openvino-telemetry
	touch $@

asv_bench/models/.exported: asv_bench/race/export.py asv_bench/race/models.py asv_bench/race/loops.py $(PEERS)/.ready
	$(PEERS)/bin/python $< asv_bench/models
	touch $@
