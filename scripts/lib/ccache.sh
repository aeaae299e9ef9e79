#!/usr/bin/env bash
# The compiler launcher of the tests' builds.

# ccache counts a precompiled header's previous build among its inputs. A fresh checkout has none,
# so it would find neither that header in the cache, nor anything that was compiled with it.
source=${*: -1}
[[ $source == */cmake_pch.hxx.cxx ]] || exec ccache "$@"
header=${source%.cxx}.gch
rm -f "$header" "$header.sum"
# GCC's `#pragma once` knows a precompiled header's files by their bytes, comments included. In
# depend mode, so does ccache.
CCACHE_DEPEND=1 ccache "$@" || exit
# With CCACHE_PCH_EXTSUM, each user of the header reads this in place of its 200 MB.
[[ ! -f $header ]] || md5sum <"$header" >"$header.sum"
