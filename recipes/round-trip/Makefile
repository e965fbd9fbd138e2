# Unsupervised learning against round-tripping from a few pairs (Xu et al. 2020): a table for each direction.
#   make -f recipes/round-trip/Makefile CORPUS=corpus LANGS=es,tr SIZE=desk
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
LANGS ?= es,tr
OUT ?= out/round-trip-$(SIZE)
include $(HERE)../common.mk

AMOUNT ?= 700
SYSTEMS ?= baseline denoising back-translation bpe round-trip no-reward joint

# Three data folders hold the same text: as words and as BPE for the paper's systems, and as written for ours.
options.data-words = $(CORPUS_OPTIONS) --truecase --vocab-type word $(WORDS) $(PREPROCESS)
options.data-bpe = $(CORPUS_OPTIONS) --truecase --moses $(PIECES) $(PREPROCESS)
options.data-plain = $(CORPUS_OPTIONS) $(PREPROCESS)
options.vectors = --method word2vec --units pieces $(VECTORS)
options.lm = $(OUT)/data-words --objective clm $(LSTM) $(LM)
options.baseline = $(OUT)/data-words --method supervised --pairs $(AMOUNT) $(LSTM) $(BASELINE)
unsupervised = $(OUT)/data-$1 --vectors $(OUT)/vectors-$1/mapped $(LSTM) $(UNSUPERVISED)
options.denoising = $(call unsupervised,words) --method denoise
options.back-translation = $(call unsupervised,words) --method unsupervised
options.bpe = $(call unsupervised,bpe) --method unsupervised
options.round-trip = $(OUT)/data-words --method round-trip --pairs $(AMOUNT) \
	--init $(OUT)/runs/baseline --lm $(OUT)/lm $(LSTM) $(ROUND_TRIP)
options.no-reward = $(options.round-trip) --set round_trip.weight=0
options.joint = $(OUT)/data-plain --method joint --pairs $(AMOUNT) $(JOINT)
options.score = $(SCORE)
options.tables = $(SYSTEMS)
# What must be made before the folders that some options name.
needs = $(addsuffix /manifest.json,$(filter $(OUT)/data-%,$1)) $(addsuffix /result.json,$(filter $(OUT)/runs/% $(OUT)/lm,$1)) \
	$(patsubst %/mapped,%/lexicon.tsv,$(filter %/mapped,$1))

summary: $(OUT)/tables.md
	@cat $<

runs: $(SYSTEMS:%=$(OUT)/runs/%/result.json)

$(OUT)/data-%/manifest.json: $(OUT)/options/data-% $(CORPUS_FILES)
	nmtkit preprocess $(options.data-$*) -o $(@D)

$(OUT)/vectors-%/lexicon.tsv: $(OUT)/data-%/manifest.json $(OUT)/options/vectors
	nmtkit embed $(<D) $(options.vectors) --vectors $(@D)/mapped -o $@

$(OUT)/lm/result.json: $(OUT)/options/lm $(call needs,$(options.lm))
	nmtkit pretrain-lm $(options.lm) --overwrite-changed -o $(@D)

$(OUT)/runs/%/result.json: $(OUT)/options/% $$(call needs,$$(options.$$*))
	nmtkit train $(options.$*) --overwrite-changed -o $(@D)

$(OUT)/translations/%.parquet: $(OUT)/runs/%/result.json $(OUT)/data-words/manifest.json $(OUT)/options/score
	rm -rf $@.parts
	for set in $(OUT)/data-words/test*.parquet; do nmtkit translate $(<D) $$set -o $@.parts/$${set##*/}; done
	nmtkit score $@.parts/* --tokenize moses $(SCORE) --quiet -o $@
	rm -r $@.parts

$(OUT)/tables.md: $(SYSTEMS:%=$(OUT)/translations/%.parquet) $(OUT)/options/tables
	python $(HERE)tables.py $(filter %.parquet,$^) $(SCORE) > $@
