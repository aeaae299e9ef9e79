"""ONNX Runtime's Python module. It calls the functions in engines/onnxruntime/python.cpp."""
