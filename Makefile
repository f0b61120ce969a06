PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
VOICELATCH := $(BIN)/voicelatch
SPEECH = $(or $(VOICELATCH_SPEECH),$(error Set VOICELATCH_SPEECH to the folder of speech corpora))
DIGITS := zero one two three four five six seven eight nine
ENGLISH := $(DIGITS) twenty thirty forty fifty sixty seventy eighty ninety
TRAIN = "$(SPEECH)/train/commands.csv" "$(SPEECH)/train/an4.csv"
SENTENCES = "$(SPEECH)/train/sentences.csv"
PAIR = "$(SPEECH)/bench/$(1)/enrol.csv" "$(SPEECH)/bench/$(1)/$(2).csv"
PAPER_WORLD = $(VOICELATCH) world train "$(SPEECH)/train/an4.csv" "$(SPEECH)/train/commands.csv" --words "$(DIGITS)" \
	--system $(1) --out models/worlds/english/$(1)
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Tests start Python many times, and each start would compile the source again.
TESTING := $(ONE_THREAD) PYTHONDONTWRITEBYTECODE=
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
BENCHMARK := $(ONE_THREAD) HF_HUB_OFFLINE=1 $(BIN)/python -m benchmarks

.PHONY: run test pins lint bench papers models network worlds calibration
.NOTPARALLEL:

run: .venv/.run
	$(VOICELATCH) run $(ARGS)

# Real calls keep real time, so they have the machine to themselves.
test: .venv/.test
	$(TESTING) $(BIN)/pytest $(or $(ARGS),-n auto --maxprocesses 4 --dist loadfile --ignore tests/calls)
	$(if $(ARGS),,$(TESTING) $(BIN)/pytest tests/calls)

# Pins the newest releases. Commit constraints.txt once .ci/run has passed with it.
pins: | $(BIN)/pip
	$(BIN)/python -m venv --clear --without-pip build/pins
	$(BIN)/pip --python build/pins install --quiet --no-compile --editable ".[test,prompts]"
	echo "# The releases that the tests ran with: pip install --constraint constraints.txt ." > constraints.txt
	$(BIN)/pip --python build/pins freeze --exclude-editable >> constraints.txt

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.test build/worlds/words/world.json build/worlds/door/world.json
	$(BENCHMARK).accuracy
	$(BENCHMARK).answer_cpu
	$(BENCHMARK).calls
	$(BENCHMARK).load --compare
	$(BENCHMARK).two_nodes
	$(BENCHMARK).interfaces
	$(BENCHMARK).console
	$(BENCHMARK).administration

papers: .venv/.test
	$(BENCHMARK).papers

models: network worlds calibration

network: .venv/.train
	$(VOICELATCH) network train $(TRAIN) $(SENTENCES) "$(SPEECH)/bench/words/world.csv" \
		--noises "$(SPEECH)/noise" --rooms "$(SPEECH)/rooms" --out models/embedding.onnx

worlds: .venv/.run
	$(VOICELATCH) world train $(TRAIN) $(SENTENCES) --universal --out models/worlds/universal
	$(VOICELATCH) world train $(TRAIN) "$(SPEECH)/heidelberg/english.csv" --words "$(ENGLISH)" --out models/worlds/english
	$(VOICELATCH) world train "$(SPEECH)/heidelberg/german.csv" --out models/worlds/german
	$(call PAPER_WORLD,dtw)
	$(call PAPER_WORLD,hmm)
	$(call PAPER_WORLD,nodes) --option others=24

calibration: .venv/.run build/worlds/words/world.json build/worlds/door/world.json
	$(VOICELATCH) network background $(TRAIN) $(SENTENCES) --out models/background.npy
	$(VOICELATCH) calibrate --world build/worlds/words --world build/worlds/door --out models/bundle.json \
		$(call PAIR,phone,test) $(call PAIR,phone,test-mixed) $(call PAIR,words,test) $(call PAIR,words,test-mixed) \
		$(call PAIR,door,test) $(call PAIR,days,test) $(call PAIR,books,test) $(call PAIR,books,test-mixed)
	$(BENCHMARK).likeness --fit
	$(BENCHMARK).overhearing --fit

build/worlds/words/world.json: models/embedding.onnx | .venv/.run
	$(VOICELATCH) world train "$(SPEECH)/bench/words/world.csv" --out $(@D)

# Without the Heidelberg speakers, who are the door benchmark's.
build/worlds/door/world.json: models/embedding.onnx | .venv/.run
	$(VOICELATCH) world train $(TRAIN) --words "$(ENGLISH)" --out $(@D)

# Debian and Ubuntu leave ensurepip out of python3, so without it pip is unpacked from their package.
$(BIN)/pip:
	$(PYTHON) -m venv .venv || $(MAKE) --no-print-directory venv-without-ensurepip

.PHONY: venv-without-ensurepip
venv-without-ensurepip:
	$(PYTHON) -m venv --clear --without-pip .venv
	cd .venv && apt-get download python3-pip-whl && dpkg -x python3-pip-whl_*.deb pip-package
	wheel=$$(echo .venv/pip-package/usr/share/python-wheels/pip-*.whl) && $(BIN)/python "$$wheel/pip" install --quiet "$$wheel"

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.test .venv/.train: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@ .venv/.run
