# The version in .python-version if it is installed, and otherwise the default one.
PINNED_PYTHON := python$(shell cat .python-version)
PYTHON ?= $(shell $(PINNED_PYTHON) --version > /dev/null 2>&1 && echo $(PINNED_PYTHON) || echo python3)
# `cpu` takes PyTorch's CPU wheels, and so leaves out 4 GB of CUDA on Linux.
TORCH ?=
BASE ?= HEAD
RUNS ?=
BIN := $(CURDIR)/.venv/bin
PIP := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint requirements.lock
export PATH := $(BIN):$(PATH)
# A project that `pixelproof init` wrote has the library as a wheel. A clone of pixelproof has its source.
WHEEL := $(wildcard stages/vendor/pixelproof-*.whl)
CHECK_PLATFORM = -c "import runpy, sys; sys.path[0] = '$(or $(WHEEL),stages)'; runpy.run_module('pixelproof.commands.supported', run_name='__main__')"

# The extras that params.yaml calls for; add others as in EXTRAS="heic parquet".
EXTRAS ?=
NEEDED := .venv/has-core $(addprefix .venv/has-,$(EXTRAS) $(shell grep -Eq '^[^\#]*(network: *(probe|pretrained)|audit: *(true|\{|$$))' params.yaml && echo pretrained))

.PHONY: help install install-all demo repro check verify summary test lint lock
help: ## list the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile

install: $(NEEDED) ## build .venv with what this project needs, in the lock file's versions
install-all: $(addprefix .venv/has-,core pretrained onnx s3 heic parquet dev) ## likewise, with every extra

.venv/has-core: requirements.lock pyproject.toml $(WHEEL)
	@$(PYTHON) $(CHECK_PLATFORM)
	$(PYTHON) -m venv .venv
	@"$(BIN)/python" $(CHECK_PLATFORM) # an existing .venv keeps its interpreter
ifeq ($(TORCH),cpu)
	$(PIP) uv
	"$(BIN)/uv" pip install --python "$(BIN)/python" --torch-backend cpu --constraint requirements.lock torch torchvision
endif
	@echo "Installing PyTorch, DVC and the rest. This takes a few minutes."
ifneq ($(WHEEL),)
	$(PIP) --force-reinstall --no-deps $(WHEEL) # pip would keep other code that has the same version number
endif
	$(PIP) --editable .
	@touch $@

.venv/has-%: .venv/has-core
	$(PIP) --editable ".[$*]"
	@touch $@

demo: .venv/has-core ## the whole pipeline on built-in digits, in demo/
	test -d demo || "$(BIN)/pixelproof" init demo --demo
	cd demo && "$(BIN)/pixelproof" repro && "$(BIN)/dvc" metrics show reports/metrics
	@echo; echo "The pictures are in demo/reports/grids, and the full report is demo/reports/index.html."

repro: install | .git ## bring every result up to date, or those of RUNS="a b"
	"$(BIN)/pixelproof" repro $(RUNS)

check: install ## fail unless the committed results are current
	"$(BIN)/pixelproof" check

verify: install ## recompute the results, or those of RUNS="a b", and compare
	"$(BIN)/pixelproof" verify $(RUNS)

summary: .venv/has-core ## print, as Markdown, how the results differ from those at BASE
	@"$(BIN)/pixelproof" compare --md "$(BASE)"
	@printf '\n### Metrics\n\n'
	@table=$$("$(BIN)/dvc" metrics diff "$(BASE)") && printf '%s\n' "$$table" | sed 's/^/    /' # as code, so that class names stay text

lock: ## pin the newest versions that pyproject.toml allows; needs uv
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.14 --no-header --no-annotate --no-emit-package pixelproof --upgrade --output-file requirements.lock

# A zip download has no repository, and DVC needs one.
.git:
	git rev-parse --git-dir > /dev/null 2>&1 || git init --quiet

# A project that `pixelproof init` wrote has no tests.
ifneq ($(wildcard tests),)
test: install-all ## run the tests
	"$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install-all ## ruff and mypy
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
endif
