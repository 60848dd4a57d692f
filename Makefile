# Each target builds the environment that it needs: .conda with micromamba, mamba or conda, or else
# (or with `make CONDA=`) the venv .venv, whose compiler comes from PyPI.
on_path = $(foreach tool,$1,$(shell command -v $(tool) 2>/dev/null))
# Not `?=`: some systems export CONDA as a folder.
CONDA := $(firstword $(call on_path,micromamba mamba conda $(MAMBA_EXE) $(CONDA_EXE)))
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON = $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && break; done; echo $$name)
PLACE := $(if $(CONDA),.conda,.venv)
EXTRAS_.conda := hip,triton
EXTRAS_.venv := hip,llvm
BIN := $(PLACE)/bin
INSTALLED := $(PLACE)/.installed
TOOLS := $(PLACE)/.tools
export PATH := $(CURDIR)/$(BIN):$(PATH)

FLAGS := -prec=bf16 -d=256 -d_v=256 -b=1 -h=32 -h_k=2 -s=1024 -s_k=1024 -bias=n -mask=t -lse=0 \
	-p_drop=0 -warmup=3 -repeat=10 -kname=1 -v=1 --target gfx950
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest --nbval --numprocesses auto --maxprocesses 8 --dist loadfile
NATIVE_SOURCES := $(shell find workbench/*/core -type f)
CXX_SOURCES = $(shell find docs kernels notebooks tests workbench -regex '.*\.\(c\|cpp\|h\|hpp\|hip\)')

.PHONY: run test test-full test-as-gpu sanitize lab lint format doctor install clean

run: $(INSTALLED)
	$(BIN)/workbench run $(FLAGS)

test: $(TOOLS)
	$(PYTEST) $(ARGS)

test-full: $(TOOLS)
	$(PYTEST) --full $(ARGS)

# Many tests race or fault on purpose, so only pytest's own verdict counts.
test-as-gpu: $(TOOLS)
	$(BIN)/workbench exec --no-check -- $(PYTEST) $(or $(ARGS),tests)

sanitize: $(TOOLS)
	$(BIN)/python scripts/sanitize.py $(ARGS)

lab: $(INSTALLED)
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks/01-tour.ipynb $(ARGS)

lint: $(TOOLS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

format: $(TOOLS)
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_SOURCES)

doctor: $(INSTALLED)
	$(BIN)/workbench doctor

install: $(TOOLS)

clean:
	rm -rf .conda .venv build dist

# No build is isolated (which pip spells "0"), not even that of the file's pip section. So paths stay
# the same, and only what changed is compiled again.
.conda/.created: environment.yml
	@echo 'Creating the environment and building the emulator; this takes a few minutes.'
	rm -rf .conda
	PIP_NO_BUILD_ISOLATION=0 "$(CONDA)" env create --yes --quiet --prefix "$(CURDIR)/.conda" \
		--file environment.yml
	touch $@

.venv/.created:
	@$(PYTHON) -c '$(NEW_ENOUGH)' || \
		{ echo 'Python 3.11 or newer is needed; name it with: make PYTHON=PATH'; exit 1; }
	@command -v $(firstword $(CXX)) >/dev/null || command -v c++ >/dev/null || \
		{ echo 'A C++20 compiler is needed: install g++, or micromamba, which brings one.'; exit 1; }
	$(PYTHON) -m venv .venv
	$(PIP) scikit-build-core nanobind cmake ninja
	touch $@

$(INSTALLED): pyproject.toml CMakeLists.txt $(NATIVE_SOURCES) | $(PLACE)/.created
	@echo 'Installing; the first build of the emulator takes a few minutes.'
	$(PIP) --no-build-isolation --editable '.[$(EXTRAS_$(PLACE))]'
	touch $@

$(TOOLS): pyproject.toml | $(INSTALLED)
	$(PIP) --no-build-isolation --editable '.[test,lint]'
	touch $@
