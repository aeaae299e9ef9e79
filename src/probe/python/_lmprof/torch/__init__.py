"""PyTorch's ops and modules. It calls the functions in engines/torch/python.cpp."""
