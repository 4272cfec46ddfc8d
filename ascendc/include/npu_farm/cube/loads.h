// Loading the cube's operands: fractals, squares that are transposed, and the windows of a convolution.
#pragma once

#include "npu_farm/copies.h"

namespace AscendC {

inline constexpr int32_t PAD_SIZE = 4;

// Strides and gaps count fractals.
struct LoadData2DParams {
    constexpr LoadData2DParams() {}
    constexpr LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap,
                               bool transposes, uint8_t descends)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          sid(id),
          dstGap(gap),
          ifTranspose(transposes),
          addrMode(descends) {}

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

// The source counts squares, and the target fractals.
struct LoadData2dTransposeParams {
    constexpr LoadData2dTransposeParams() {}
    constexpr LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                                        uint16_t fractalGap, uint8_t descends = 0)
        : startIndex(start),
          repeatTimes(repeats),
          srcStride(stride),
          dstGap(gap),
          dstFracGap(fractalGap),
          addrMode(descends) {}

    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
};

struct LoadDataRepeatParam {
    constexpr LoadDataRepeatParam() {}
    constexpr LoadDataRepeatParam(uint16_t stride, uint8_t times, uint8_t mode)
        : repeatStride(stride), repeatTime(times), repeatMode(mode) {}

    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;
};

struct IsResetLoad3dConfig {
    constexpr IsResetLoad3dConfig(bool setsImage = true, bool setsPadding = true)
        : isSetFMatrix(setsImage), isSetPadding(setsPadding) {}

    bool isSetFMatrix, isSetPadding;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG;

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

struct LoadData3DParamsV2Pro {
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x10101010101;
};

}  // namespace AscendC

#pragma GCC visibility push(default)
namespace npu_farm {

struct Image {
    void set(const uint8_t* pads, uint16_t height, uint16_t width) {
        *this = {{pads[0], pads[1], pads[2], pads[3]}, height, width};
    }

    uint8_t padList[AscendC::PAD_SIZE] = {};  // left, right, top, bottom
    uint16_t l1H = 0, l1W = 0;
};

struct Filter {
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
};

// The part of the im2col matrix that each version of the instruction asks for.
struct WindowsV1 {
    uint16_t c1Index = 0;
    uint8_t fetchFilterW = 0, fetchFilterH = 0;
    int16_t leftTopW = 0, leftTopH = 0;
    uint8_t jumpStride = 0, repeatMode = 0, repeatTime = 0, cSize = 0;
};

struct WindowsV2 {
    uint16_t channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

// `bits` is the size of an element.
void load_fractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& params);
void load_squares(const Operand& dst, const Operand& src, int bits,
                  const AscendC::LoadData2dTransposeParams& params);
void load_windows(const Operand& dst, const Operand& src, int bits, const Filter& filter,
                  const WindowsV1& windows);
void load_windows(const Operand& dst, const Operand& src, int bits, const Filter& filter,
                  const WindowsV2& windows);
void load_windows(const Operand& dst, const Operand& src, int bits,
                  const AscendC::LoadData3DParamsV2Pro& params);
void load_sparse(const Operand& dst, const Operand& src, const Operand& indices,
                 const AscendC::LoadData2DParams& params);
void fill_local(const Operand& dst, const Operand& value, int64_t repeats, int64_t length, int64_t gap);
void set_image(const Image& image, bool is_right);
void set_image_padding(const Operand& value);
void set_window_repeats(const AscendC::LoadDataRepeatParam& repeats);

template <class T, class Params>
void load_3d(const Operand& dst, const Operand& src, const Params& params, bool is_right,
             const AscendC::IsResetLoad3dConfig& config) {
    if (config.isSetFMatrix) set_image(params, is_right);
    if (config.isSetPadding) set_image_padding(number(params.padValue));
    load_windows(dst, src, bits_of<T>, params, params);
}

}  // namespace npu_farm
#pragma GCC visibility pop

namespace AscendC {

template <class T>
struct LoadData3DParamsV1 : npu_farm::Image, npu_farm::Filter, npu_farm::WindowsV1 {
    LoadData3DParamsV1() {}
    LoadData3DParamsV1(const uint8_t pads[PAD_SIZE], uint16_t height, uint16_t width, uint16_t plane,
                       uint8_t tapW, uint8_t tapH, int16_t left, int16_t top, uint8_t stepW, uint8_t stepH,
                       uint8_t sizeW, uint8_t sizeH, uint8_t dilationW, uint8_t dilationH, uint8_t jump,
                       uint8_t mode, uint8_t repeats, uint8_t isNarrow, T value)
        : Filter{stepW, stepH, sizeW, sizeH, dilationW, dilationH},
          WindowsV1{plane, tapW, tapH, left, top, jump, mode, repeats, isNarrow},
          padValue(value) {
        set(pads, height, width);
    }

    T padValue{};
};

template <class T>
struct LoadData3DParamsV2 : npu_farm::Image, npu_farm::Filter, npu_farm::WindowsV2 {
    LoadData3DParamsV2() {}
    LoadData3DParamsV2(const uint8_t pads[PAD_SIZE], uint16_t height, uint16_t width, uint16_t channels,
                       uint16_t k, uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH,
                       uint8_t sizeW, uint8_t sizeH, uint8_t dilationW, uint8_t dilationH, bool transposes,
                       bool isSmallK, T value, bool isWide = false, bool isTall = false, bool isRight = false)
        : Filter{stepW, stepH, sizeW, sizeH, dilationW, dilationH},
          WindowsV2{channels, k, m, kStart, mStart, transposes, isSmallK, isWide, isTall, isRight},
          padValue(value) {
        set(pads, height, width);
    }

    T padValue{};
};

// Its lengths count blocks in L1, and fractals in L0.
template <class T>
struct InitConstValueParams {
    constexpr InitConstValueParams() {}
    constexpr InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}

    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue{};
};

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& loadDataParams) {
    npu_farm::load_fractals(dst.place, src.place, loadDataParams);
}

template <class T>
void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& loadDataParams) {
    npu_farm::load_fractals(dst.place, src.place, loadDataParams);
}

// A configuration is taken by value, since g++ 12 crashes on a reference to one that is local to a template.
template <class T, IsResetLoad3dConfig config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV1<U>& params) {
    npu_farm::load_3d<T>(dst.place, src.place, params, false, config);
}

template <class T, IsResetLoad3dConfig config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params) {
    npu_farm::load_3d<T>(dst.place, src.place, params, params.fMatrixCtrl, config);
}

// The second template parameter keeps braces from choosing this one.
template <class T, class Params>
requires std::is_same_v<Params, LoadData3DParamsV2Pro>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params& params) {
    npu_farm::load_windows(dst.place, src.place, npu_farm::bits_of<T>, params);
}

template <class T>
void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                           const LoadData2dTransposeParams& loadDataParams) {
    npu_farm::load_squares(dst.place, src.place, npu_farm::bits_of<T>, loadDataParams);
}

template <class T = int8_t, class U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& idx,
                        const LoadData2dParams& loadDataParam) {
    npu_farm::load_sparse(dst.place, src.place, idx.place, loadDataParam);
}

template <class T, class U = T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<U>& params) {
    npu_farm::fill_local(dst.place, npu_farm::number<T>(params.initValue), params.repeatTimes,
                         params.blockNum, params.dstGap);
}

template <class T, class U = T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<U>& params) {
    Fill(dst, params);
}

inline void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], const FmatrixMode& fmatrixMode) {
    npu_farm::Image image;
    image.set(padList, l1H, l1W);
    npu_farm::set_image(image, fmatrixMode == FmatrixMode::FMATRIX_RIGHT);
}

template <class T>
void SetLoadDataPaddingValue(const T padValue) {
    npu_farm::set_image_padding(npu_farm::number(padValue));
}

inline void SetLoadDataRepeat(const LoadDataRepeatParam& repeatParams) {
    npu_farm::set_window_repeats(repeatParams);
}

inline void SetLoadDataBoundary(uint32_t boundaryValue) {
    if (boundaryValue) npu_farm::unsupported("SetLoadDataBoundary with a boundary");
}

}  // namespace AscendC
