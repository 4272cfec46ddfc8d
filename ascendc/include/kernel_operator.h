// The kernel side of Ascend C, for npu-farm's simulator of the 910B.
//
// These headers are npu-farm's own, written from the API's public documentation. They compute no tensor's
// values: each function describes its instruction to the runtime, which hands it to the simulator.
#pragma once

#include "npu_farm/dialect.h"

#include "npu_farm/arithmetic.h"
#include "npu_farm/buffers.h"
#include "npu_farm/comparisons.h"
#include "npu_farm/conversions.h"
#include "npu_farm/copies.h"
#include "npu_farm/cube/fixpipe.h"
#include "npu_farm/cube/loads.h"
#include "npu_farm/cube/mmad.h"
#include "npu_farm/cube/undocumented.h"
#include "npu_farm/debugging.h"
#include "npu_farm/entry.h"
#include "npu_farm/intrinsics.h"
#include "npu_farm/masks.h"
#include "npu_farm/matmul/matmul.h"
#include "npu_farm/rearranging.h"
#include "npu_farm/reductions.h"
#include "npu_farm/scalar_unit.h"
#include "npu_farm/sorting.h"
#include "npu_farm/synchronisation.h"
#include "npu_farm/system.h"
#include "npu_farm/tensor_lists.h"
#include "npu_farm/tiling.h"
#include "npu_farm/undocumented.h"

#include "npu_farm/high_level/activations.h"
#include "npu_farm/high_level/maths.h"
#include "npu_farm/high_level/norms.h"
#include "npu_farm/high_level/quantisation.h"
#include "npu_farm/high_level/reductions.h"
#include "npu_farm/high_level/selecting.h"
#include "npu_farm/high_level/shapes.h"
#include "npu_farm/high_level/softmax.h"

#ifdef NPU_FARM_OUTLINE
#include "npu_farm/outline.h"
#endif
