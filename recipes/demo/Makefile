# The three methods on the generated toy corpus, with their scores and robustness.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: summary

OUT ?= demo
PAIRS ?= 200
STEPS ?= 1200
NETWORK := --set model.layers=2 --set model.width=64 --set model.feed_forward=128 \
	--set batch.sentences=64 --set optimizer.rate=8e-3
METHODS := supervised unsupervised joint

summary: $(METHODS:%=$(OUT)/%.parquet)
	nmtkit score $^ --baseline supervised
	nmtkit robustness $^

$(OUT)/data/manifest.json:
	nmtkit corpus toy -o $(OUT)/corpus
	nmtkit preprocess $(OUT)/corpus --langs en,fr -o $(@D)

$(OUT)/%/result.json: $(OUT)/data/manifest.json
	nmtkit train $(<D) --method $* $(if $(filter unsupervised,$*),,--pairs $(PAIRS)) --steps $(STEPS) $(NETWORK) -o $(@D)

$(OUT)/%.parquet: $(OUT)/%/result.json
	nmtkit perturb $(OUT)/data/test.parquet | nmtkit translate $(<D) -o $@
