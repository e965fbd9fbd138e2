# How the amount of supervision shapes a translation model: train, analyse every checkpoint, and write a report.
#   make -f recipes/supervision/Makefile CORPUS=corpus LANGS=en,fr SIZE=desk AMOUNTS='1000 all'
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
LANGS ?= en,fr
OUT ?= out/$(SIZE)
include $(HERE)../common.mk
.PHONY: best

DATA := $(OUT)/data
SYSTEMS ?= unsupervised $(foreach amount,$(AMOUNTS),supervised-$(amount) joint-$(amount)) $(COLD)
BASELINE ?= $(firstword $(filter supervised-%,$(SYSTEMS)) $(SYSTEMS))
# The test set that curves are drawn from.
CURVES ?= test

options.data = $(CORPUS_OPTIONS) $(TEXT) $(PREPROCESS)
options.lm = $(LM)
options.unsupervised = --method unsupervised $(TRAIN) --init $(OUT)/lm
options.xlm-recipe = --method unsupervised $(XLM) --init $(OUT)/lm
options.from-scratch = --method supervised $(call pairs,$(lastword $(AMOUNTS))) $(TRAIN) $(NETWORK)
options.curves = $(CURVES) $(CURVE_SEARCH) $(EXPLAINED) $(ENCODER)
options.best = $(SEARCH)
options.systems = $(SYSTEMS) $(BASELINE)
pairs = $(if $(filter-out all,$1),--pairs $1)
$(foreach method,supervised joint,$(foreach amount,$(AMOUNTS),\
	$(eval options.$(method)-$(amount) = --method $(method) $(call pairs,$(amount)) $(TRAIN) --init $(OUT)/lm)))

summary: $(OUT)/report.html
	@nmtkit robustness $(SYSTEMS:%=$(OUT)/best/%.parquet)
	@echo; echo "The report is $<"

runs: $(SYSTEMS:%=$(OUT)/runs/%/result.json)

best: $(SYSTEMS:%=$(OUT)/best/%.parquet)

$(DATA)/manifest.json: $(OUT)/options/data $(CORPUS_FILES)
	nmtkit preprocess $(options.data) -o $(@D)

$(OUT)/lm/result.json: $(OUT)/options/lm $(DATA)/manifest.json
	nmtkit pretrain-lm $(DATA) $(options.lm) --overwrite-changed -o $(@D)

$(OUT)/runs/%/result.json: $(OUT)/options/% $(DATA)/manifest.json $$(if $$(filter --init,$$(options.$$*)),$(OUT)/lm/result.json)
	nmtkit train $(DATA) $(options.$*) --overwrite-changed -o $(@D)

# The best checkpoint on every whole test set, clean and perturbed.
$(OUT)/best/%.parquet: $(OUT)/runs/%/result.json $(OUT)/options/best
	rm -rf $@.parts
	for set in $(DATA)/test*.parquet; do nmtkit perturb $$set | nmtkit translate $(<D) $(SEARCH) -o $@.parts/$${set##*/}; done
	nmtkit score $@.parts/* --quiet -o - | nmtkit robustness --quiet -o $@
	rm -r $@.parts

# Every checkpoint on a sample of one test set.
$(OUT)/curves/%.parquet: $(OUT)/runs/%/result.json $(OUT)/lm/result.json $(OUT)/options/curves
	nmtkit perturb $(DATA)/$(CURVES).parquet | \
	nmtkit translate $(<D) --checkpoints all --score-references $(CURVE_SEARCH) | \
	nmtkit score --quiet -o - | nmtkit robustness --quiet -o - | \
	nmtkit similarity --only-clean $(ENCODER) --quiet -o - | nmtkit lrp $(<D) --only-clean $(EXPLAINED) --quiet -o $@

# One call for all systems, because word order compares only under one aligner.
$(OUT)/curves.parquet: $(SYSTEMS:%=$(OUT)/curves/%.parquet) $(OUT)/options/systems
	nmtkit reorder $(filter %.parquet,$^) --only-clean $(ALIGNER) --quiet -o $@

$(OUT)/report.html: $(OUT)/curves.parquet $(SYSTEMS:%=$(OUT)/best/%.parquet)
	nmtkit report $^ --baseline $(BASELINE) --figures $(OUT)/figures -o $@
