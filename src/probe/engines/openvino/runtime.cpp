// Finds the runtime's functions, and reads tensors and properties with them.
#include "probe/engines/openvino/runtime.h"

#include <atomic>

#include "probe/hooks/module.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

// Wheels before 2026 were built with libstdc++'s older strings, which changes some symbols.
bool bind_basics(const Module& library) {
  Runtime& to = runtime;
  return bind(library, "_ZN2ov12InferRequest18get_compiled_modelEv", to.compiled_model_of) &&
         bind(library, "_ZN2ov12InferRequest16get_input_tensorEm", to.input_tensor) &&
         bind(library, "_ZN2ov12InferRequest17get_output_tensorEm", to.output_tensor) &&
         bind(library, "_ZNK2ov13CompiledModel6inputsEv", to.inputs) &&
         bind(library, "_ZNK2ov13CompiledModel7outputsEv", to.outputs) &&
         (bind(library, "_ZNK2ov6OutputIKNS_4NodeEE9get_namesB5cxx11Ev", to.names_of) ||
          bind(library, "_ZNK2ov6OutputIKNS_4NodeEE9get_namesEv", to.names_of)) &&
         (bind(library,
               "_ZNK2ov13CompiledModel12get_propertyERKNSt7__cxx1112basic_stringIcSt11char_"
               "traitsIcESaIcEEE",
               to.property) ||
          bind(library, "_ZNK2ov13CompiledModel12get_propertyERKSs", to.property)) &&
         bind(library, "_ZNK2ov3Any9type_infoEv", to.type_in) &&
         bind(library, "_ZNK2ov3Any9addressofEv", to.value_in) &&
         bind(library, "_ZNK2ov6Tensor9get_shapeEv", to.shape_of) &&
         bind(library, "_ZNK2ov6Tensor8get_sizeEv", to.elements_in) &&
         bind(library, "_ZNK2ov6Tensor13get_byte_sizeEv", to.bytes_in) &&
         bind(library, "_ZNK2ov6Tensor4dataEv", to.data_in) &&
         bind(library, "_ZN2ov6TensorD1Ev", to.destroy_tensor) &&
         bind(library, "_ZN2ov13CompiledModelD1Ev", to.destroy_compiled_model) &&
         bind(library, "_ZN2ov3AnyD1Ev", to.destroy_any);
}

bool bind_for_ends(const Module& library) {
  return bind(library,
              "_ZN2ov12InferRequest12set_callbackESt8functionIFvNSt15__exception_ptr13exception_"
              "ptrEEE",
              runtime.set_callback) &&
         bind(library, "_ZN2ov12InferRequest8wait_forENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE",
              runtime.wait_for);
}

bool bind_for_nodes(const Module& library) {
  Runtime& to = runtime;
  return bind(library, "_ZNK2ov7element4Type13get_type_nameB5cxx11Ev", to.type_name) &&
         bind(library, "_ZNK2ov7element4Type8bitwidthEv", to.bits_of) &&
         bind(library, "_ZNK2ov13CompiledModel17get_runtime_modelEv", to.graph_of) &&
         bind(library, "_ZNK2ov5Model15get_ordered_opsEv", to.nodes_in_order) &&
         bind(library, "_ZNK2ov12InferRequest18get_profiling_infoEv", to.profile_of) &&
         bind(library, "_ZNK2ov4Node17get_friendly_nameB5cxx11Ev", to.name_of) &&
         bind(library, "_ZNK2ov4Node14get_input_sizeEv", to.input_count) &&
         bind(library, "_ZNK2ov4Node15get_output_sizeEv", to.output_count) &&
         bind(library, "_ZNK2ov4Node18get_input_node_ptrEm", to.producer) &&
         bind(library, "_ZNK2ov4Node22get_input_element_typeEm", to.input_type) &&
         bind(library, "_ZNK2ov4Node23get_input_partial_shapeEm", to.input_shape) &&
         bind(library, "_ZNK2ov4Node23get_output_element_typeEm", to.output_type) &&
         bind(library, "_ZNK2ov4Node24get_output_partial_shapeEm", to.output_shape) &&
         bind(library, "_ZNK2ov12PartialShape9to_stringB5cxx11Ev", to.shape_as_text);
}

// Calls read(type, value) with the mangled name of the property's type.
template <class Read>
void read_property(const CompiledModel& model, std::string_view name, Read read) {
  succeeds([&] {
    const Owned<Any> any = runtime.property(&model, StringArgument(name));
    read(std::string_view(runtime.type_in(&any).name), runtime.value_in(&any));
  });
}

}  // namespace

void Tensor::release() { runtime.destroy_tensor(this); }
void CompiledModel::release() { runtime.destroy_compiled_model(this); }
void Any::release() { runtime.destroy_any(this); }

bool find_runtime() {
  // Threads that race here store the same values.
  static constinit std::atomic<std::uint32_t> tried_in = 0;
  static constinit std::atomic<bool> is_found = false;
  const std::uint32_t attempt = unload_epoch + own_recording() + 1;
  if (tried_in == attempt) return is_found;
  const Module library = module_containing(find_anywhere("get_openvino_version"));
  is_found = bind(library, "get_openvino_version", runtime.version) && find_libstdcxx() &&
             bind_basics(library);
  runtime.shows_ends = is_found && bind_for_ends(library);
  runtime.shows_nodes = is_found && bind_for_nodes(library);
  tried_in = attempt;
  if (!is_found) note_unknown_release("its pipelines were");
  return is_found;
}

void note_unknown_release(const char* unseen) {
  const char* build = runtime.version != nullptr ? runtime.version().build : "";
  note_formatted("OpenVINO GenAI %.*s is not built as lmprof expects, so %s not observed.",
                 static_cast<int>(release_in(build).size()), build, unseen);
}

std::span<const std::size_t> dimensions_of(const Tensor& tensor) {
  constexpr std::size_t kMaxRank = 8;
  const Vector<std::size_t>& shape = runtime.shape_of(&tensor);
  if (!shape.is_valid() || shape.items().size() > kMaxRank) return {};
  std::size_t elements = 1;
  for (const std::size_t length : shape.items()) elements *= length;
  return elements == runtime.elements_in(&tensor) ? shape.items() : std::span<const std::size_t>();
}

Integers::Integers(const Tensor& tensor) {
  const std::size_t size = runtime.elements_in(&tensor);
  const std::size_t bytes = runtime.bytes_in(&tensor);
  is_wide_ = bytes == size * sizeof(std::int64_t);
  if (size == 0 || (!is_wide_ && bytes != size * sizeof(std::int32_t))) return;
  data_ = runtime.data_in(&tensor);
  size_ = size;
}

std::uint32_t Integers::count_nonzero(std::size_t begin, std::size_t end) const {
  std::uint32_t count = 0;
  for (std::size_t place = begin; place < end; ++place) count += (*this)[place] != 0 ? 1 : 0;
  return count;
}

std::int32_t number_property(const CompiledModel& model, std::string_view name) {
  std::int32_t number = 0;
  read_property(model, name, [&](std::string_view type, const void* value) {
    if (type == "i") number = *static_cast<const std::int32_t*>(value);
  });
  return number;
}

NameId type_property(const CompiledModel& model, std::string_view name) {
  NameId found = 0;
  read_property(model, name, [&](std::string_view type, const void* value) {
    if (type == "N2ov7element4TypeE" && runtime.shows_nodes)
      found = intern(runtime.type_name(value).text);
  });
  return found;
}

Devices devices_of(const CompiledModel& model) {
  Devices devices{};
  const auto add = [&](std::string_view device) {
    // AUTO names the CPU in parentheses while it stands in for a device that is still compiling.
    if (device == "CPU" || device == "(CPU)") {
      devices.has_cpu = true;
    } else if (devices.accelerator == 0) {
      devices.accelerator = intern(device);
    }
  };
  read_property(model, "EXECUTION_DEVICES", [&](std::string_view type, const void* value) {
    if (type.starts_with("St6vectorINSt7__cxx1112basic_stringIc")) {
      for (const String& device : static_cast<const Vector<String>*>(value)->items())
        add(device.text);
    } else if (type.starts_with("St6vectorISs")) {
      for (const char* device : static_cast<const Vector<const char*>*>(value)->items())
        add(device);
    } else if (type.starts_with("NSt7__cxx1112basic_stringIc") || type == "Ss") {
      add(*static_cast<const char* const*>(value));
    }
  });
  return devices;
}

}  // namespace lmprof::probe::openvino
