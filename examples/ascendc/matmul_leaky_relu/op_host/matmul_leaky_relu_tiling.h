#ifndef MATMUL_LEAKY_RELU_TILING_H
#define MATMUL_LEAKY_RELU_TILING_H

#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MatmulLeakyReluTilingData)
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
TILING_DATA_FIELD_DEF(float, slope);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(MatmulLeakyRelu, MatmulLeakyReluTilingData)

}  // namespace optiling

#endif
