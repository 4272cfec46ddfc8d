// For ascendc/core_types.py, which reads in the preprocessor's output which cores a kernel declares.
#pragma once

#undef __global__
#undef __cube__
#undef __vector__
#undef __mix__
#undef ASCENDC_ENTRY
#undef KERNEL_TASK_TYPE
#undef KERNEL_TASK_TYPE_DEFAULT
#undef REGIST_MATMUL_OBJ
#define REGIST_MATMUL_OBJ(...) REGIST_MATMUL_OBJ(ASCENDC_CUBE_ONLY)

NPU_FARM_END_OF_HEADERS
