"""CANN's numbers for data types and formats. The C++ enums are generated from these tables."""

from typing import NamedTuple


class DataType(NamedTuple):
    enumerator: str
    bits: int
    name: str  # as numpy and the farm say
    kernel_type: str = ""


DATA_TYPES = {
    0: DataType("DT_FLOAT", 32, "float32", "float"),
    1: DataType("DT_FLOAT16", 16, "float16", "half"),
    2: DataType("DT_INT8", 8, "int8", "int8_t"),
    3: DataType("DT_INT32", 32, "int32", "int32_t"),
    4: DataType("DT_UINT8", 8, "uint8", "uint8_t"),
    6: DataType("DT_INT16", 16, "int16", "int16_t"),
    7: DataType("DT_UINT16", 16, "uint16", "uint16_t"),
    8: DataType("DT_UINT32", 32, "uint32", "uint32_t"),
    9: DataType("DT_INT64", 64, "int64", "int64_t"),
    10: DataType("DT_UINT64", 64, "uint64", "uint64_t"),
    11: DataType("DT_DOUBLE", 64, "float64", "double"),
    12: DataType("DT_BOOL", 8, "bool", "bool"),
    13: DataType("DT_STRING", 0, "string"),
    14: DataType("DT_DUAL_SUB_INT8", 8, "dual_sub_int8"),
    15: DataType("DT_DUAL_SUB_UINT8", 8, "dual_sub_uint8"),
    16: DataType("DT_COMPLEX64", 64, "complex64"),
    17: DataType("DT_COMPLEX128", 128, "complex128"),
    18: DataType("DT_QINT8", 8, "qint8"),
    19: DataType("DT_QINT16", 16, "qint16"),
    20: DataType("DT_QINT32", 32, "qint32"),
    21: DataType("DT_QUINT8", 8, "quint8"),
    22: DataType("DT_QUINT16", 16, "quint16"),
    23: DataType("DT_RESOURCE", 64, "resource"),
    24: DataType("DT_STRING_REF", 0, "string_ref"),
    25: DataType("DT_DUAL", 40, "dual"),
    26: DataType("DT_VARIANT", 64, "variant"),
    27: DataType("DT_BF16", 16, "bfloat16", "bfloat16_t"),
    28: DataType("DT_UNDEFINED", 0, "undefined"),
    29: DataType("DT_INT4", 4, "int4", "AscendC::int4b_t"),
    30: DataType("DT_UINT1", 1, "uint1", "uint8_t"),
    31: DataType("DT_INT2", 2, "int2"),
    32: DataType("DT_UINT2", 2, "uint2"),
    33: DataType("DT_COMPLEX32", 32, "complex32"),
    34: DataType("DT_HIFLOAT8", 8, "hifloat8"),
    35: DataType("DT_FLOAT8_E5M2", 8, "float8_e5m2"),
    36: DataType("DT_FLOAT8_E4M3FN", 8, "float8_e4m3fn"),
    37: DataType("DT_FLOAT8_E8M0", 8, "float8_e8m0"),
    38: DataType("DT_FLOAT6_E3M2", 6, "float6_e3m2"),
    39: DataType("DT_FLOAT6_E2M3", 6, "float6_e2m3"),
    40: DataType("DT_FLOAT4_E2M1", 4, "float4_e2m1"),
    41: DataType("DT_FLOAT4_E1M2", 4, "float4_e1m2"),
}
DTYPE_CODES = {dtype.name: code for code, dtype in DATA_TYPES.items()}

FORMAT_CODES = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "NC1HWC0_C04": 12,
    "FRACTAL_Z_C04": 13,
    "CHWN": 14,
    "HWCN": 16,
    "C1HWNCoC0": 25,
    "NDHWC": 27,
    "FRACTAL_ZZ": 28,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "CN": 34,
    "NC": 35,
    "DHWNC": 36,
    "RESERVED": 40,
    "ALL": 41,
    "NULL": 42,
    "NCL": 47,
    "FRACTAL_NZ_C0_16": 50,
    "FRACTAL_NZ_C0_32": 51,
    "FRACTAL_NZ_C0_2": 52,
    "FRACTAL_NZ_C0_4": 53,
    "FRACTAL_NZ_C0_8": 54,
}
FORMATS = {code: name for name, code in FORMAT_CODES.items()}


def codes_header() -> str:
    """The text of npu_farm_codes.h."""
    types = " ".join(f"X({dtype.enumerator}, {code}, {dtype.bits})" for code, dtype in DATA_TYPES.items())
    formats = " ".join(f"X(FORMAT_{name}, {code})" for name, code in FORMAT_CODES.items())
    return f"#define NPU_FARM_DATA_TYPES(X) {types}\n#define NPU_FARM_FORMATS(X) {formats}\n"
