# The generated corpus, offline, in minutes.
LANGS := en,fr
SOURCES ?= toy
AMOUNT ?= 100
STEPS ?= 600
VECTORS ?= --width 64
SMALLER ?= --set model.width=64 --set batch.sentences=32 --set optimizer.rate=8e-3 --set validation.sentences=100
include $(HERE)desk.mk
LSTM += $(SMALLER)
JOINT += $(SMALLER)
