#version 450
// Each group reads 32 KiB, or fills it with noise. opencl_reader.cpp has the same in OpenCL C.

layout(local_size_x = 128) in;
// The same buffer twice, since some GPUs have a faster path for what is only read.
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Target { uvec4 target[]; };
layout(push_constant) uniform Job { uint fills; };

void main() {
  uint first = gl_WorkGroupID.x * 2048 + gl_LocalInvocationID.x;
  if (fills != 0) {
    for (uint row = 0; row < 16; ++row) {
      uint place = first + row * 128;
      target[place] = (place * 2654435761u ^ place >> 7) * uvec4(1, 40503, 2246822519u, 69069);
    }
    return;
  }
  uvec4 sum = uvec4(0);
  for (uint row = 0; row < 16; ++row) sum += source[first + row * 128];
  // Hardly ever true, but the compiler can't leave out a read.
  if (sum.x + sum.y + sum.z + sum.w == 0x12345677u) target[first] = sum;
}
