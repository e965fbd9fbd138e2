# The study at full size: XLM's network, text settings and recipe. Each run takes days on a GPU.
comma := ,
OTHER := $(filter-out en,$(subst $(comma), ,$(LANGS)))
# The 10^9 corpus stands in for the study's 23M pairs of WMT14, and News Crawl for its Gujarati and Kazakh text.
SOURCES.fr := opus/giga-fren/v2 news-crawl/2007 news-crawl/2008 valid=wmt13 wmt14
SOURCES.gu := mono.en=news-crawl/2007 mono.gu=news-crawl/2018 mono.gu=news-crawl/2019 valid=wmt19/dev wmt19
SOURCES.kk := $(subst .gu,.kk,$(SOURCES.gu))
SOURCES ?= $(SOURCES.$(OTHER))
ifeq ($(CORPUS)$(PAIRS)$(origin SOURCES),file)
$(if $(filter gu kk,$(OTHER)),$(error WMT19's training pairs cannot be downloaded by name. \
	Give PAIRS=DIR, a folder that holds them as train.en and train.$(OTHER)))
endif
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
