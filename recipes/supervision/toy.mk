# The generated corpus, offline, in minutes.
SOURCES ?= toy
AMOUNTS ?= 200
NETWORK ?= --set model.layers=2 --set model.width=64 --set model.feed_forward=128
LM ?= $(NETWORK) --steps 300
TRAIN ?= --steps 1000 --set batch.sentences=64 --set optimizer.rate=8e-3 --set validation.sentences=200
COLD ?= from-scratch
CURVE_SEARCH ?= --limit 100 --beam 1
EXPLAINED ?= --limit 20
ALIGNER ?= --aligner fast-align --bitext $(DATA)
ENCODER ?= --encoder $(OUT)/lm
