# Builds some of hone's own sources into a shared library, as a C project to compile.
#   make -B -f library.mk SOURCE=CHECKOUT PARTS='base elf'
sources := $(foreach part,$(PARTS),$(wildcard $(SOURCE)/src/$(part)/*.c))
objects := $(subst /,-,$(sources:$(SOURCE)/src/%.c=%.o))
CC := gcc
CFLAGS := -O2 -g -fPIC -D_GNU_SOURCE -I$(SOURCE)/src -I$(SOURCE)/runtime -ffile-prefix-map=$(CURDIR)=.

library.so: $(objects)
	$(CC) -shared $^ -o $@

.SECONDEXPANSION:
%.o: $(SOURCE)/src/$$(subst -,/,$$*).c
	$(CC) $(CFLAGS) -c $< -o $@
