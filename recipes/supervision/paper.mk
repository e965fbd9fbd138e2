# The study at full size: XLM's network, text settings and recipe. Each run takes days on a GPU.
CORPUS ?= $(error Name a corpus folder: CORPUS=DIR LANGS=en,fr)
comma := ,
OTHER := $(filter-out en,$(subst $(comma), ,$(LANGS)))
AMOUNTS.fr := 22000 132000 1000000 2500000 5000000 all
AMOUNTS.gu := all
AMOUNTS.kk := 22000 all
AMOUNTS ?= $(or $(AMOUNTS.$(OTHER)),all)
TEXT ?= --moses --vocab-size 60000 $(if $(filter fr,$(OTHER)),--max-mono 5000000)
# WMT19 has a test set for each direction, so curves come from the validation set, which serves both.
CURVES ?= $(if $(filter gu kk,$(OTHER)),valid,test)
LM ?= --config paper-a $(SET)
TRAIN ?= --config paper-a $(SET)
# XLM's recipe has no warm start, so `unsupervised` is already the run without one.
COLD ?= from-scratch
SEARCH ?= --beam 1
CURVE_SEARCH ?= --limit 1000 --beam 1
EXPLAINED ?= --limit 200
ALIGNER ?= --aligner fast-align --bitext $(DATA)
