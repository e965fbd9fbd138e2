# The study at full size. Europarl has no Turkish, so News Crawl stands in for that side.
comma := ,
SOURCES.es,tr := opus/GNOME/v1 opus/Ubuntu/v14.10 mono.es=opus/Europarl/v8 mono.tr=news-crawl/2010
SOURCES ?= $(SOURCES.$(subst tr$(comma)es,es$(comma)tr,$(LANGS)))
VECTORS ?= --width 500
LSTM ?= --config paper-b $(SET)
JOINT ?= $(SET)
