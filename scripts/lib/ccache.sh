#!/usr/bin/env bash
# The compiler launcher of the tests' builds.

# ccache counts a precompiled header's previous build among its inputs. A fresh checkout has none,
# so it would find neither that header in the cache, nor anything that was compiled with it.
source=${*: -1}
[[ $source != */cmake_pch.hxx.cxx ]] || rm -f "${source%.cxx}.gch"
exec ccache "$@"
