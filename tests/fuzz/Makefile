# Builds the fuzz targets in build/fuzz/. scripts/fuzz runs it from the project's root.
#
# libFuzzer needs Clang's instrumentation, which is slow on the CPU's kernels. So those come from
# the ordinary build, and each other folder of the library is compiled again, as one file.

MAKEFLAGS += --no-builtin-rules
CLANG ?= clang
# QUICK=1 builds them in build/fuzz-quick/ on the ordinary libraries instead. That takes seconds, but
# no coverage guides the mutations, and the sanitizers see only the library's calls of the C library.
QUICK ?=

out := build/fuzz$(if $(QUICK),-quick)
ordinary := build/src/libtenon.so build/src/onnx/libtenon_onnx.so
libraries := $(if $(QUICK),$(ordinary),$(out)/libtenon_fuzz.so)
# These targets are guided by libtenon_pretrained or libtenon_segment alone, on the ordinary core.
pretrained_targets := $(out)/tokenizer $(out)/folder $(out)/media
segment_targets := $(out)/nifti $(out)/nnunet
client = $(ordinary) $(if $(QUICK),build/src/$1/libtenon_$1.so,$(out)/libtenon_$1_fuzz.so)
pretrained_packages := libpcre2-8 libutf8proc libjpeg libpng libexif sndfile soxr
# ITK's formats are left to ITK.
left_out := src/segment/files/itk.cpp $(wildcard src/segment/files/dicom_*.cpp)
# The targets spend their time in the optimised folders. The linker keeps the first copy of an inline
# function, so these go first.
optimised := io core onnx
parts := $(optimised) nn ops capi graph program data optim autograd cuda
targets := $(patsubst tests/fuzz/fuzz_%.c,$(out)/%,$(wildcard tests/fuzz/fuzz_*.c))
# As a build in batches has them.
kernels := build/src/libcpu.a build/src/libcpu_scalar.a build/src/libopenblas_loader.a \
  build/src/os/libos.a
shared := $(out)/harness.o $(out)/mutate.o $(out)/scratch.o

sanitizers := -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all
flags := $(sanitizers) -gline-tables-only -fPIC -Iinclude -MMD -MP
library_flags := -std=c++20 -Isrc -Ibuild/src -fvisibility-inlines-hidden -fsanitize=fuzzer-no-link \
  -fsanitize-address-outline-instrumentation -D__SANITIZE_ADDRESS__ -DTENON_VERSION='"fuzz"' \
  -DONNX_ML -DONNX_NAMESPACE=onnx -DTENON_HAS_ONNX=1 -DTENON_HAS_ITK=0
target_flags := -std=c99 -D_XOPEN_SOURCE=700 -O1 -Wall -Wextra -Werror

.PHONY: all sources
.PRECIOUS: $(out)/%.cpp
all: $(targets) $(out)/seeds

# A folder's list of sources is written only when it changes.
$(out)/%.cpp: sources
	@mkdir -p $(out)
	@printf '#include "%s"\n' \
	  $(patsubst src/%,%,$(filter-out $(left_out),$(sort $(shell find src/$* -name '*.cpp')))) >$@.new
	@cmp -s $@.new $@ && rm $@.new || mv $@.new $@

$(out)/%.o: $(out)/%.cpp
	$(CLANG) $(flags) $(library_flags) -O$(if $(filter $*,$(optimised)),1,0) -c $< -o $@

$(out)/onnx.o: library_flags += -iquote src/onnx
$(out)/libtenon_fuzz.so: $(parts:%=$(out)/%.o) $(kernels)
	$(CLANG) --driver-mode=g++ -shared -Wl,-soname,$(@F) -Wl,-Bsymbolic -o $@ $(filter %.o,$^) \
	  -Wl,--whole-archive $(kernels) -Wl,--no-whole-archive \
	  -lzip -lfmt -lhwy -lprotobuf -lonnx_proto

$(out)/libtenon_pretrained_fuzz.so: $(out)/pretrained.o $(out)/client.o build/src/os/libos.a
	$(CLANG) --driver-mode=g++ -shared -Wl,-soname,$(@F) -Wl,-Bsymbolic -o $@ $^ -lfmt \
	  $(shell pkg-config --libs $(pretrained_packages))

$(out)/segment.o: library_flags += -isystem /usr/include/nifti -isystem /usr/include/stb
$(out)/libtenon_segment_fuzz.so: $(out)/segment.o $(out)/client.o build/src/os/libos.a
	$(CLANG) --driver-mode=g++ -shared -Wl,-soname,$(@F) -Wl,-Bsymbolic -o $@ $^ -lfmt \
	  -lnifti2 -lstb -lz

$(shared): $(out)/%.o: tests/fuzz/%.c
	@mkdir -p $(out)
	$(CLANG) $(flags) $(target_flags) -c $< -o $@

$(filter-out $(pretrained_targets) $(segment_targets),$(targets)): | $(libraries)
$(pretrained_targets): | $(call client,pretrained)
$(segment_targets): | $(call client,segment)
$(targets): $(out)/%: tests/fuzz/fuzz_%.c $(shared)
	$(CLANG) --driver-mode=g++ $(flags) $(target_flags) -fsanitize=fuzzer -x c $< -x none \
	  $(shared) $| -lzip -lz $(patsubst %,-rpath %,$(abspath $(dir $|))) -o $@

slow := $(if $(QUICK),tests/nn/test_conv.c tests/nn/test_pool.c)
# The fixtures, and the files that the suites leave when they save modules and training states.
savers := $(shell grep -l CHECK_MODULE tests/nn/test_*.c) tests/io/test_module_file.c \
  tests/io/test_training_state.c tests/io/test_files.c
savers := $(sort $(addprefix tests/,$(notdir $(filter-out $(slow),$(savers)))))
$(out)/seeds: $(wildcard tests/fuzz/*.py tests/data/*/*) $(savers:%.c=build/%)
	rm -rf $@ $(out)/kept && mkdir -p $(out)/kept
	for suite in $(savers:%.c=build/%); do \
	  TENON_TEST_KEEP_FILES=1 TMPDIR=$(abspath $(out)/kept) $$suite >/dev/null 2>&1 || true; done
	python3 -B tests/fuzz/sort_seeds.py $@ tests/data $(out)/kept
	rm -rf $(out)/kept

-include $(wildcard $(out)/*.d)
