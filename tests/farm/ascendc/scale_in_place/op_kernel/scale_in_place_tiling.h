#pragma once

#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(ScaleInPlace, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16),
                      ASCENDC_TPL_UINT_DECL(TERMS, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_RANGE, 1, 1, 3));

struct ScaleTiling {
    uint32_t count;
    float factor;
};
