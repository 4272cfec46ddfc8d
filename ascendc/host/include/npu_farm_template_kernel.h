// Template tiling keys as a kernel sees them: the declarations are for the host, and only constants remain.
#pragma once

#include "npu_farm_host/template_constants.h"

#ifndef NPU_FARM_OUTLINE
#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)
#define ASCENDC_TPL_SEL(...) static_assert(true)
#endif
