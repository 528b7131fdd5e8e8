#!/bin/sh
# Install the last commit from a wheel, an sdist and a git URL, each in a new environment outside the
# checkout, and run the demo model from Python, from C and from a bundle. The wheel is audited, and
# the install and the bundle are weighed.
# Usage: install.sh PYTHON
set -eu
python=$1 checkout=$(git rev-parse --show-toplevel) scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone -q "$checkout" clone
cp -r clone/examples .

"$python" -m venv tools
tools/bin/pip install -q build auditwheel patchelf
tools/bin/python -m build --outdir dist clone > build.log 2>&1 || { cat build.log; exit 1; }
PATH="$scratch/tools/bin:$PATH" auditwheel repair --wheel-dir audited dist/*.whl

for source in audited/*.whl dist/*.tar.gz "git+file://$checkout"; do
  rm -rf env && "$python" -m venv --without-pip env
  tools/bin/pip --python env/bin/python install -q --no-cache-dir "$source"
  megabytes=$(($(du -sb env/lib | cut -f1) / 1000000))
  echo "$source: $megabytes MB with its dependencies"
  test "$megabytes" -lt 120
  env/bin/python examples/digits/demo.py
  # shellcheck disable=SC2046
  cc examples/c/digits.c $(env/bin/csm config --cflags --libs) -o digits
  env -i ./digits examples/digits/model
  env/bin/csm bundle bundle
  env/bin/python clone/tests/bundling/roots.py bundle
done
