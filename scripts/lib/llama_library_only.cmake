# llama-cpp-python forces on llama.cpp's library for command-line tools, which it never loads and
# which is slow to compile. A plain variable hides the forced one.
set(LLAMA_BUILD_COMMON OFF)
