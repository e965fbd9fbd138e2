# Real text on two cores, within an hour.
AMOUNTS ?= 1000 all
STEPS ?= 1200
NETWORK ?= --arch tiny
LM ?= $(NETWORK) --steps 800
TRAIN ?= --steps $(STEPS) --set validation.sentences=500
# Runs without the word-by-word warm start: only these can show whether stages arise by themselves.
COLD ?= from-scratch xlm-recipe
# XLM's recipe, with its rate and schedules scaled to a small network and a short run.
XLM ?= --config paper-a $(TRAIN) --set optimizer.rate=2e-3 --set optimizer.warmup=200 --set model.attention_dropout=0 \
	--set denoising.weight=[[0,1],[$(shell echo $$(($(STEPS) / 12))),0.1],[$(shell echo $$(($(STEPS) / 4))),0]]
CURVE_SEARCH ?= --limit 300 --beam 1
EXPLAINED ?= --limit 100
ALIGNER ?= --aligner fast-align --bitext $(DATA)
