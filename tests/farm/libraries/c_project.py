"""A C library in a repository, whose build counts how often it has run."""

from pathlib import Path

ADAPTER = """
import ctypes, pathlib, numpy as np
[path] = pathlib.Path(__file__).parents[1].glob("**/libk.so")
kernels = ctypes.CDLL(str(path))

def run(op, inputs, attrs):
    if op != "relu" or inputs[0].dtype != np.float32:
        raise NotImplementedError
    x = np.array(inputs[0], order="C")
    y = np.zeros_like(x)
    kernels.relu(x.ctypes, y.ctypes, ctypes.c_long(x.size))
    return [y]
"""
KERNEL = """
#include "count.h"
void relu(const float *x, float *y, long n) { for (long i = 0; i < COUNT; i++) y[i] = x[i] < 0 ? 0 : x[i]; }
"""
MAKEFILE = "libk.so: k.c\n\t$(CC) -Iinclude -shared -fPIC -o $@ $<\n"
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.13)
project(k C)
add_library(k SHARED k.c)
target_include_directories(k PRIVATE include)
"""
CMAKE = "cmake -B build && cmake --build build"
SOUND, DROPS_TAIL, BROKEN = "n", "n - (n > 8 && n % 8)", "n +"


class CProject:
    def __init__(self, folder: Path, build="make", counter=None):
        self.folder, self.counter = folder, counter
        self.write({"tests/adapter.py": ADAPTER, "k.c": KERNEL, ".gitignore": "*.so\n"})
        self.write({"Makefile": MAKEFILE, "CMakeLists.txt": CMAKE_LISTS})
        self.configure(build)
        self.set_count(SOUND)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def configure(self, build, more=""):
        counted = f"cat include/count.h >> {self.counter}; " if self.counter else ""
        self.write({"farm.toml": f'adapter = "tests/adapter.py"\nbuild = "{counted}{build}"\n{more}'})

    def set_count(self, count, remark=""):
        self.write({"include/count.h": f"#define COUNT {count} /* {remark} */\n"})

    @property
    def builds(self):
        return self.counter.read_text().splitlines()
