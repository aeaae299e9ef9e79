"""The phases of Hugging Face's transformers, whose ops are PyTorch's."""
