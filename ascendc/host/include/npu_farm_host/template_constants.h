// The constants of template tiling keys, which kernels use as well as host code.
#pragma once

#include "npu_farm_codes.h"

#define NPU_FARM_TEMPLATE_CONSTANT(name, code, ...) C_##name = code,
enum { NPU_FARM_DATA_TYPES(NPU_FARM_TEMPLATE_CONSTANT) NPU_FARM_FORMATS(NPU_FARM_TEMPLATE_CONSTANT) };
#undef NPU_FARM_TEMPLATE_CONSTANT

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2

#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7

// "The type or format of that operand". The host passes it all the same, so the number is not used.
#define ASCENDC_TPL_INPUT(index) (index)
#define ASCENDC_TPL_OUTPUT(index) (index)
