# Each target builds the environment that it needs: .env with micromamba, mamba or conda, or else
# (or with `make CONDA=`) the venv .venv, whose compiler comes from PyPI.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
PYTHON ?= python3
ENV := $(if $(CONDA),.env,.venv)
EXTRAS := test,lint$(if $(CONDA),,$(shell echo ,llvm))
BIN := $(ENV)/bin
READY := $(ENV)/.installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

FLAGS ?= -prec=bf16 -d=256 -d_v=256 -b=1 -h=32 -h_k=2 -s=1024 -s_k=1024 -bias=n -mask=t -lse=0 \
	-p_drop=0 -warmup=3 -repeat=10 -kname=1 -v=1 --target gfx950
PYTEST := $(BIN)/pytest --nbval --numprocesses auto --dist loadfile
NATIVE_SOURCES := $(shell find workbench/*/core -type f)
CXX_SOURCES = $(shell find kernels workbench tests -regex '.*\.\(c\|cpp\|h\|hpp\|hip\)')

.PHONY: run test test-full lab lint format doctor install clean

run: $(READY)
	$(BIN)/workbench run $(FLAGS)

test: $(READY)
	$(PYTEST) $(ARGS)

test-full: $(READY)
	$(PYTEST) --full $(ARGS)

lab: $(READY)
	$(BIN)/jupyter lab notebooks $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/lint-imports
	$(BIN)/mypy

format: $(READY)
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CXX_SOURCES)

doctor: $(READY)
	$(BIN)/workbench doctor

install: $(READY)

clean:
	rm -rf .env .venv build dist

# Creating the conda environment also installs the package, through the file's pip section.
.env/.created: environment.yml
	@echo 'Creating the environment and building the emulator; this takes a few minutes.'
	rm -rf .env
	"$(CONDA)" env create --yes --quiet --prefix "$(CURDIR)/.env" --file environment.yml
	touch $@ .env/.installed

.venv/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	touch $@

# Without isolation the build's paths stay the same, so only what changed is compiled again.
$(READY): pyproject.toml CMakeLists.txt $(NATIVE_SOURCES) | $(ENV)/.created
	@echo 'Installing; the first build of the emulator takes a few minutes.'
	$(BIN)/python -m pip install --quiet scikit-build-core nanobind cmake ninja
	$(BIN)/python -m pip install --quiet --no-build-isolation --editable '.[$(EXTRAS)]'
	touch $@
