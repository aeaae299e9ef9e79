"""An ONNX model with the nodes whose attributes the probe reads, also inside an If."""

WORDS = [b"MatMulNBits", b"MultiHeadAttention", b"accuracy_level", b"causal", b"\xff" * 9 + b"\x01"]


def field(number, content):
    size = len(content)
    length = [size] if size < 128 else [size % 128 + 128, size // 128]
    return bytes([number << 3 | 2, *length]) + content


def node(name, op, **integers):
    attributes = (
        field(5, field(1, key.encode()) + bytes([3 << 3, value])) for key, value in integers.items()
    )
    return field(1, field(3, name) + field(4, op) + b"".join(attributes))


def seeds():
    nodes = node(b"up", b"MatMulNBits", K=64, N=8, bits=4, block_size=32)
    nodes += node(b"/layers.1/attn", b"GroupQueryAttention", local_window_size=5)
    yield field(7, nodes)
    yield field(7, field(1, field(4, b"If") + field(5, field(6, nodes))))
