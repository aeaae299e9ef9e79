lmprof_library(predict calm_fit.cpp cost_model.cpp output.cpp prediction.cpp rates.cpp what_if.cpp)
target_link_libraries(lmprof_predict PUBLIC lmprof_harness)
