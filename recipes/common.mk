# What every study needs: its size, its text, and steps that run again when their options change.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:
.DEFAULT_GOAL := summary
.PHONY: summary runs FORCE

SIZE ?= desk
include $(HERE)$(SIZE).mk

# Without a CORPUS folder, `nmtkit corpus` generates or downloads the SOURCES.
FETCHED = $(if $(CORPUS),,$(OUT)/options/corpus.done)
TEXTS = $(or $(CORPUS),$(if $(SOURCES),$(OUT)/fetched),$(error Name a corpus folder: CORPUS=DIR LANGS=$(LANGS)))
# Monolingual text is made from the pairs if the corpus has none of its own.
MONO = $(if $(CORPUS),$(wildcard $(CORPUS)/mono.*),$(filter toy mono% news-crawl/%,$(SOURCES)))
UNPAIR ?= $(if $(MONO),,--unpair)
options.corpus = $(SOURCES) --langs $(LANGS)
CORPUS_OPTIONS = $(TEXTS) --langs $(LANGS) $(PAIRS:%=--train %/train) $(UNPAIR)
CORPUS_FILES = $(or $(FETCHED),$(wildcard $(CORPUS)/*)) $(wildcard $(PAIRS:%=%/train.*))

# A step depends on a note of its options, which is rewritten only when they differ.
$(OUT)/options/%: FORCE
	@mkdir -p $(@D); cmp -s <(echo '$(options.$*)') $@ || echo '$(options.$*)' > $@

$(OUT)/options/corpus.done: $(OUT)/options/corpus
	rm -rf $(OUT)/fetched
	nmtkit corpus $(options.corpus) -o $(OUT)/fetched
	@touch $@
