"""A profile as ONNX Runtime lays it out."""

WORDS = [b'"name" :', b'"ts" :', b'"dur":', b'_kernel_time"', b'"model_run"', b"9" * 20]

PROFILE = b"""[
{"cat" : "Session","pid" :7,"tid" :7,"dur" :30,"ts" :2,"ph" : "X","name" :"model_loading_uri",\
"args" : {}},
{"cat" : "Node","pid" :7,"tid" :7,"dur" :25,"ts" :110,"ph" : "X",\
"name" :"/model/layers.3/up_kernel_time","args" : {"op_name" : "MatMul",\
"provider" : "CPUExecutionProvider","input_type_shape" : [{"float":[1,8]},{"int64":[]}],\
"output_type_shape" : [{"float":[1,32]}]}},
{"cat" : "Node","pid" :7,"tid" :7,"dur" :40,"ts" :100,"ph" : "X","name" :"loop_kernel_time",\
"args" : {"op_name" : "Loop","provider" : "CUDAExecutionProvider"}},
{"cat" : "Session","pid" :7,"tid" :7,"dur" :50,"ts" :95,"ph" : "X","name" :"model_run","args" : {}}
]
"""


def seeds():
    yield PROFILE
