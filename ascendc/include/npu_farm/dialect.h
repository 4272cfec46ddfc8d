// What Huawei's compiler builds in: qualifiers, the target's macros, and the names of pipes and events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201

// A kernel is compiled once for each kind of core that it runs on.
#ifdef NPU_FARM_CUBE_CORE
#define __DAV_C220_CUBE__ 1
#define __DAV_CUBE__ 1
#else
#define __DAV_C220_VEC__ 1
#define __DAV_VEC__ 1
#endif

#define __aicore__
#define __global__
#define __host__
#define __host_aicore__
#define __vector__
#define __cube__
#define __mix__(...)
#define __schedmode__(...)
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __sync_alias__
#define __kfc_workspace__
#define __forceinline__ inline
#define __BLOCK_LOCAL__
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__

#define GM_ADDR __gm__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

using std::size_t;
using uint = unsigned int;
using float32_t = float;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };

enum event_t : int { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
