"""IREE's Python runtime. It calls the functions in engines/iree/python.cpp."""
