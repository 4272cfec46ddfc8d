// The host side of CANN's operator interfaces, written for npu-farm. This is not Huawei's code.
// It is included before every file of op_host/, so the toolkit's own header names need only exist.
#ifndef NPU_FARM_HOST_H
#define NPU_FARM_HOST_H

// The toolkit's headers include these, and projects rely on it.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "npu_farm_host/contexts.h"
#include "npu_farm_host/high_level_tiling.h"
#include "npu_farm_host/logging.h"
#include "npu_farm_host/matmul_tiling.h"
#include "npu_farm_host/op_def.h"
#include "npu_farm_host/op_impl.h"
#include "npu_farm_host/op_proto.h"
#include "npu_farm_host/secure_c.h"
#include "npu_farm_host/template_keys.h"
#include "npu_farm_host/tiling_data.h"
#include "npu_farm_host/utilities.h"

using std::map;
using std::string;
using std::vector;

#endif
