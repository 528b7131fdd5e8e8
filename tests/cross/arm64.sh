#!/bin/sh
# Cross-compile the copy of csm in the current folder for arm64, and write ./python, which runs
# Debian's arm64 Python under qemu. Needs apt, gcc-aarch64-linux-gnu and qemu-user, but not root.
# Usage: arm64.sh HOST_PYTHON, where the host's Python has the build requirements.
set -eu
host=$1
root=$PWD/sysroot

apt_arm64() {
  apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1 \
    -o Dir::State="$root/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt" "$@"
}

if [ ! -e "$root/.unpacked" ]; then
  mkdir -p "$root/apt/lists/partial" "$root/apt/archives/partial"
  apt_arm64 update
  apt_arm64 install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6
  for package in "$root"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
  [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
  touch "$root/.unpacked"
fi
python=$(readlink "$root/usr/bin/python3")

[ -d "$root/site" ] || "$host" -m pip install -q --target "$root/site" --only-binary :all: \
  --python-version "${python#python}" --platform manylinux_2_28_aarch64 \
  --platform manylinux_2_27_aarch64 --platform manylinux2014_aarch64 \
  numpy protobuf ml_dtypes cramjam google-re2 threadpoolctl imagecodecs pillow simplejpeg pytest hypothesis

CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" SETUPTOOLS_EXT_SUFFIX=.so \
  CFLAGS="-fwrapv -DNDEBUG -I$root/usr/include/$python -idirafter $root/usr/include" \
  "$host" setup.py -q build_ext --inplace ${JOBS:+-j "$JOBS"}

# -0 makes this script sys.executable, so that child processes are emulated too.
cat > python <<END
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$root/site\${PYTHONPATH:+:\$PYTHONPATH}"
exec qemu-aarch64 -cpu neoverse-n1 -L "$root" -0 "$PWD/python" "$root/usr/bin/$python" "\$@"
END
chmod +x python
