# Real text on two cores. The paper's methods, with a narrower network, fewer words, and Adam in place of SGD.
STEPS ?= 2000
WORDS ?= --vocab-size 4000
VECTORS ?= --width 256
LSTM ?= --config paper-b --set model.width=256 --set optimizer.kind=adamw --set optimizer.rate=3e-3 \
	--set optimizer.warmup=100 --set optimizer.decay=linear --set batch.sentences=128 --set batch.ahead=32 \
	--set validation.sentences=500 --set search.length_penalty=1
LM ?= --steps $(shell echo $$(($(STEPS) / 4)))
BASELINE ?= $(LM)
UNSUPERVISED ?= --steps $(STEPS)
ROUND_TRIP ?= --steps $(STEPS) --set batch.sentences=32
JOINT ?= --steps $(STEPS) --set validation.sentences=500
