#!/bin/sh
# In the built copy of csm in the current folder, leave one variant of the microkernels: portable C
# with AVX-512's vector and tile sizes. Any CPU can then check the loops that AVX-512 takes.
# Usage: wide.sh PYTHON, which has Cython.
set -eu
python=$1
setting() { "$python" -c "import sysconfig; print(sysconfig.get_config_var('$1'))"; }

"$python" -m cython -3 csm/native/core/isa.pyx -o isa.c
for variant in avx2 avx512 neon; do echo "void *csm_$variant(void) { return 0; }"; done > absent.c
${CC:-cc} -shared -fPIC -O1 -fwrapv -Wno-psabi -DLANES=16 -DPANEL_VECTORS=4 \
  -I"$(setting INCLUDEPY)" -Icsm/native isa.c absent.c csm/native/micro/portable.c \
  -o "csm/native/core/isa$(setting EXT_SUFFIX)"
"$python" -c "from csm.native.core import isa; assert isa.LANES == 16"
