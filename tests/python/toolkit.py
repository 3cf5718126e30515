"""Compiles kernels the way a user does who does not use Outspan for it."""

import ctypes
import functools
import os
import re
import subprocess

PTXAS = os.environ.get("STAND_IN_PTXAS", "ptxas")


@functools.cache
def doctor():
    return subprocess.run(["outspan", "doctor"], capture_output=True, text=True, check=False).stdout


def architecture():
    return int(re.search(r"sm_(\d+)", doctor())[1])


def write_ptx(path, source, *options):
    """With NVRTC's default level. The version is one that any CUDA 12 assembler takes."""
    nvrtc = ctypes.CDLL(re.search(r"NVRTC .*\((.*)\)", doctor())[1])
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    words = [word.encode() for word in ["--no-cache", *options]]
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"mine.cu", 0, None, None) == 0
    assert nvrtc.nvrtcCompileProgram(program, len(words), (ctypes.c_char_p * len(words))(*words)) == 0
    assert nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size)) == 0
    text = ctypes.create_string_buffer(size.value)
    assert nvrtc.nvrtcGetPTX(program, text) == 0
    path.write_text(re.sub(r"\.version \S+", ".version 8.0", text.value.decode()))
    return path


def write_cubin(path, source, target=None):
    """With -lineinfo it holds its PTX, which is what the stand-in driver runs."""
    ptx = write_ptx(path.with_suffix(".ptx"), source)
    subprocess.run([PTXAS, f"-arch=sm_{target or architecture()}", "-lineinfo", ptx, "-o", path], check=True)
    return path


def write_fatbin(path, source):
    image = f"--image3=kind=elf,sm={architecture()},file={write_cubin(path.with_suffix('.cubin'), source)}"
    subprocess.run(["fatbinary", f"--create={path}", "-64", "--compress=false", image], check=True)
    return path
