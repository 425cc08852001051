# Builds and tests a model for each config in CONFIGS. `make -j` builds them in parallel:
#
#     make -j -f configs/make/Makefile CONFIGS="configs/fet.yaml configs/microstrip.yaml"
#
# runs/NAME/passed exists only while the model meets its limits, and has the model's timestamp.
# Let your own rules depend on it:
#
#     %.c: runs/%/passed
#             $(RFANN) export $(<D)/model.h5 --to c -o $@
CONFIGS ?= $(wildcard *.yaml)
RFANN ?= rfann
OUT ?= runs

vpath %.yaml $(dir $(CONFIGS))

.PHONY: all always
all: $(patsubst %,$(OUT)/%/passed,$(basename $(notdir $(CONFIGS))))

.PRECIOUS: $(OUT)/%/passed

# This rule always runs, since only rfann knows which data files, decks and scripts a config names.
# It compares their contents, and repeats only what has changed.
$(OUT)/%/passed: %.yaml always
	@rm -f $@
	$(RFANN) run $< --dir $(@D)
	@touch -r $(@D)/model.h5 $@
