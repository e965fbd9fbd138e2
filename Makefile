# `make demo` runs a toy study, `make study CORPUS=DIR LANGS=A,B` a real one, `make test` the tests.
# Each sets up .venv first.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:
.PHONY: install demo study test lint bench

PYTHON ?= python3
VENV ?= .venv
LANGS ?= en,fr
STUDY = $(MAKE) --no-print-directory -f recipes/supervision/Makefile
export PATH := $(abspath $(VENV))/bin:$(PATH)

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[dev]'
	touch $@

demo: install
	+$(STUDY) -j2 SIZE=toy

study: install
	+$(STUDY)

test: install
	OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: install
	ruff check .
	ruff format --check .
	mypy

# docs/speed.md explains the variables.
bench: install
	$(if $(CORPUS),,$(error Name a corpus folder with train, valid and test files: make bench CORPUS=DIR LANGS=en,fr))
	pip install --quiet --editable '.[bench]'
	python recipes/benchmarks/cpu.py $(CORPUS) --langs $(LANGS) $(LARGE:%=--large %) $(NEWS:%=--news %) \
		$(MODEL:%=--model %) $(EOLE:%=--eole %) $(if $(JOBS),--jobs $(JOBS))
